#include "controller/workspace/git_facts.h"

#include <fcntl.h>
#include <git2/index.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "common/files.h"
#include "common/paths.h"
#include "controller/workspace/git_library.h"

namespace transom {
namespace {

using Index = std::unique_ptr<git_index, decltype(&git_index_free)>;

bool IsRegularFile(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode);
}

// Empty for anything but a small regular file. A repository could put a FIFO in its place.
std::string ReadSmallFile(const std::string& path) {
  return IsRegularFile(path) ? ReadFileAt(AT_FDCWD, path, size_t{1} << 20).value_or("") : "";
}

std::string PathIn(std::string_view file_content, const std::string& base) {
  return AbsolutePath(FromAbsl(absl::StripAsciiWhitespace(ToAbsl(file_content))), base);
}

// In a submodule or a linked worktree, ".git" is a file that names the real folder.
std::string GitFolderOf(const std::string& worktree) {
  constexpr std::string_view kPointer = "gitdir:";
  std::string folder = JoinPath(worktree, ".git");
  const std::string content = ReadSmallFile(folder);
  return content.starts_with(kPointer) ? PathIn(content.substr(kPointer.size()), worktree) : folder;
}

Index OpenIndex(const std::string& file) {
  StartGitLibrary();
  git_index* index = nullptr;
  if (git_index_open(&index, file.c_str()) != 0) index = nullptr;
  return {index, git_index_free};
}

std::optional<std::string> EnclosingWorktree(const std::string& workspace) {
  for (std::string folder = workspace; folder != "/";) {
    folder = std::string(ParentOf(folder));
    if (IsRegularFile(JoinPath(GitFolderOf(folder), "HEAD"))) return folder;
  }
  return std::nullopt;
}

class FactReader {
 public:
  FactReader(std::string workspace, const SourceListing& listing)
      : workspace_(std::move(workspace)),
        withheld_(listing.withheld.begin(), listing.withheld.end()) {}

  // Returns whether that repository tracks anything in the workspace.
  bool ReadIndex(const std::string& worktree) {
    const std::string file = JoinPath(GitFolderOf(worktree), "index");
    if (!IsRegularFile(file)) return false;
    const Index index = OpenIndex(file);
    if (!index) {
      facts_.unreadable_indexes.push_back(file);
      facts_.for_export.set_tracked_unknown(true);
      return true;
    }
    const std::optional<std::string> copied_index = RelativeTo(file, workspace_);
    const int known = facts_.for_export.tracked_size();
    for (size_t i = 0; i < git_index_entrycount(index.get()); ++i) {
      const char* name = git_index_get_byindex(index.get(), i)->path;
      const std::string absolute = JoinPath(worktree, name);
      if (absolute == workspace_ || !IsWithin(absolute, workspace_)) continue;
      std::string path = absolute.substr(workspace_.size() + 1);
      if (copied_index && IsWithheld(path)) {
        facts_.withheld_by_index[*copied_index].emplace_back(name);
      }
      facts_.for_export.add_tracked(std::move(path));
    }
    return facts_.for_export.tracked_size() > known;
  }

  void AddIgnoreFile(const std::string& folder, const std::string& file) {
    std::string content = ReadSmallFile(file);
    if (content.empty()) return;
    auto& rules = *facts_.for_export.add_outer_ignores();
    rules.set_folder(folder);
    rules.set_content(std::move(content));
  }

  void AddRulesAbove(const std::string& worktree) {
    const std::string git_folder = GitFolderOf(worktree);
    const std::string shared = PathIn(ReadSmallFile(JoinPath(git_folder, "commondir")), git_folder);
    AddIgnoreFile("", JoinPath(shared, "info/exclude"));
    const std::string prefix = RelativeTo(workspace_, worktree).value_or("");
    facts_.for_export.set_prefix(prefix);
    std::string folder;
    for (const std::string_view name : SplitPath(prefix)) {
      AddIgnoreFile(folder, JoinPath(JoinPath(worktree, folder), ".gitignore"));
      folder = JoinPath(folder, name);
    }
  }

  GitFacts Finish() {
    auto& tracked = *facts_.for_export.mutable_tracked();
    std::sort(tracked.begin(), tracked.end());
    facts_.for_export.mutable_withheld()->Assign(withheld_.begin(), withheld_.end());
    return std::move(facts_);
  }

 private:
  bool IsWithheld(std::string_view path) const {
    for (; !path.empty() && path != "/" && !withheld_.empty(); path = ParentOf(path)) {
      if (withheld_.contains(path)) return true;
    }
    return false;
  }

  std::string workspace_;
  std::set<std::string, std::less<>> withheld_;
  GitFacts facts_;
};

}  // namespace

GitFacts ReadGitFacts(const std::string& workspace, const SourceListing& listing,
                      const std::string& user_ignore_file) {
  FactReader reader(workspace, listing);
  for (const std::string& folder : listing.repositories) {
    reader.ReadIndex(JoinPath(workspace, folder));
  }
  const bool is_root = std::ranges::count(listing.repositories, "") > 0;
  const auto worktree = is_root ? workspace : EnclosingWorktree(workspace);
  // A repository above that tracks nothing here, such as one of dotfiles, has no say.
  if (worktree && (is_root || reader.ReadIndex(*worktree))) {
    reader.AddIgnoreFile("", user_ignore_file);
    reader.AddRulesAbove(*worktree);
  }
  return reader.Finish();
}

absl::Status MarkSkipWorktree(const std::string& index_file,
                              const std::vector<std::string>& paths) {
  const auto failure = [&] { return absl::InternalError(Cat("cannot update ", index_file)); };
  const Index index = OpenIndex(index_file);
  if (!index) return failure();
  for (const std::string& path : paths) {
    const git_index_entry* found = git_index_get_bypath(index.get(), path.c_str(), 0);
    if (found == nullptr) continue;
    git_index_entry entry = *found;
    entry.flags_extended |= GIT_INDEX_ENTRY_SKIP_WORKTREE;
    if (git_index_add(index.get(), &entry) != 0) return failure();
  }
  return git_index_write(index.get()) == 0 ? absl::OkStatus() : failure();
}

}  // namespace transom
