#include "runner/tools/walk.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>

#include "common/files.h"
#include "common/gitignore/ignore_rules.h"
#include "common/patch/lines.h"
#include "common/paths.h"
#include "common/text.h"
#include "runner/tools/messages.h"

namespace transom::runner {
namespace {

constexpr size_t kMaxGlobBytes = 4096;
constexpr size_t kMaxGlobChoices = 256;
constexpr size_t kMaxIgnoreFileBytes = size_t{4} << 20;

// Where the first outermost "{...}" opens, has its commas and closes. Empty if there is none, and
// nothing if it is never closed.
std::optional<std::vector<size_t>> FindBraces(std::string_view glob) {
  std::vector<size_t> marks;
  int depth = 0;
  for (size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '\\') {
      ++i;
    } else if (glob[i] == '[') {
      i = std::min(glob.find(']', i + 2), glob.size());
    } else if ((glob[i] == '{' && ++depth == 1) || (glob[i] == ',' && depth == 1)) {
      marks.push_back(i);
    } else if (glob[i] == '}' && depth > 0 && --depth == 0) {
      marks.push_back(i);
      return marks;
    }
  }
  return depth == 0 ? std::optional(marks) : std::nullopt;
}

absl::StatusOr<std::vector<std::string>> ExpandBraces(std::string_view glob) {
  std::vector<std::string> pending = {std::string(glob)};
  std::vector<std::string> expanded;
  while (!pending.empty()) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    const auto marks = FindBraces(next);
    if (!marks) return Refusal("The glob has a '{' with no '}'. Close it, or write it as \\{.");
    if (marks->empty()) expanded.push_back(next);
    for (size_t i = 1; i < marks->size(); ++i) {
      const size_t start = (*marks)[i - 1] + 1;
      pending.push_back(Cat(next.substr(0, marks->front()), next.substr(start, (*marks)[i] - start),
                            next.substr(marks->back() + 1)));
    }
    if (pending.size() + expanded.size() > kMaxGlobChoices) {
      return Refusal("The glob has more than ", kMaxGlobChoices, " alternatives. Use fewer.");
    }
  }
  return expanded;
}

struct Child {
  std::string name;
  mode_t mode = 0;  // 0 if it cannot be examined.
};

absl::StatusOr<std::vector<Child>> ListChildren(int root, const std::string& folder) {
  ASSIGN_OR_RETURN(const UniqueFd fd, OpenBeneath(root, folder, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(auto entries, ListFolderWithTypes(fd.get()));
  std::vector<Child> children;
  for (auto& [name, type] : entries) {
    struct stat info{.st_mode = type};
    if (type == 0) fstatat(fd.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW);
    children.push_back({std::move(name), info.st_mode & S_IFMT});
  }
  return children;
}

void AddIgnoreFile(int root, std::string_view folder, std::string_view name, IgnoreRules& rules) {
  const auto content = ReadFileBeneath(root, JoinPath(folder, name), kMaxIgnoreFileBytes);
  if (content.ok()) rules.Add(folder, *content);
}

// The rules that reach `start` from above, or nothing if they ignore it.
std::optional<IgnoreRules> RulesAbove(int root, std::string_view start) {
  IgnoreRules rules;
  AddIgnoreFile(root, "", ".git/info/exclude", rules);
  std::string folder;
  for (const std::string_view name : SplitPath(start)) {
    AddIgnoreFile(root, folder, ".gitignore", rules);
    folder = JoinPath(folder, name);
    if (name == ".git" || rules.Matches(folder, true)) return std::nullopt;
  }
  return rules;
}

struct Walker {
  // PATH_MAX bounds the recursion, because each folder is opened by its whole path.
  bool Enter(const std::string& folder, std::optional<IgnoreRules> rules) {
    const auto children = ListChildren(root, folder);
    if (!children.ok()) {
      ++skipped.unreadable;
      return true;
    }
    if (rules && std::ranges::count(*children, ".gitignore", &Child::name) > 0) {
      AddIgnoreFile(root, folder, ".gitignore", *rules);
    }
    for (const Child& child : *children) {
      const std::string path = JoinPath(folder, child.name);
      const bool is_folder = S_ISDIR(child.mode);
      if (child.name == ".git" || !filter->Takes(path, start, is_folder)) continue;
      if (rules && rules->Matches(path, is_folder)) {
        ++skipped.ignored;
      } else if (child.mode == 0) {
        ++skipped.unreadable;
      } else if (!(is_folder ? Enter(path, rules) : (*visit)(path, child.mode))) {
        return false;
      }
    }
    return true;
  }

  int root;
  std::string_view start;
  const FileFilter* filter;
  const Visitor* visit;
  Skipped skipped;
};

}  // namespace

absl::StatusOr<FileFilter> FileFilter::Parse(std::string_view glob) {
  FileFilter filter;
  filter.negated_ = TakePrefix(glob, "!");
  if (glob.empty()) return filter;
  if (glob.size() > kMaxGlobBytes) {
    return Refusal("The glob is longer than ", FormatBytes(kMaxGlobBytes), ". Shorten it.");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> patterns, ExpandBraces(glob));
  for (std::string_view pattern : patterns) {
    const bool folders_only = pattern.ends_with('/');
    if (folders_only) pattern.remove_suffix(1);
    const bool anchored = pattern.find('/') != std::string_view::npos;
    if (!TakePrefix(pattern, "./")) TakePrefix(pattern, "/");
    std::optional<Glob> compiled = Glob::Compile(pattern);
    if (!compiled) {
      return Refusal(
          "The glob has an unfinished [class] or escape. Write a plain [ as \\[. Examples: *.py, "
          "src/**/*.{ts,tsx}");
    }
    filter.choices_.push_back({*std::move(compiled), anchored, folders_only});
  }
  return filter;
}

bool FileFilter::Takes(std::string_view path, std::string_view start, bool is_folder) const {
  if (choices_.empty() || (is_folder && !negated_)) return true;
  const bool matches = std::ranges::any_of(choices_, [&](const Choice& choice) {
    if (choice.folders_only && !is_folder) return false;
    if (!choice.anchored) return choice.glob.Matches(NameOf(path));
    return choice.glob.Matches(path) ||
           (!start.empty() && choice.glob.Matches(path.substr(start.size() + 1)));
  });
  return matches != negated_;
}

std::string Skipped::Describe(bool found_nothing) const {
  std::string text;
  if (found_nothing && ignored > 0) {
    text = Cat(" Left out ", Count(ignored, "path"),
               " that git ignores; give one as path to look inside it.");
  }
  if (unreadable > 0) text += Cat(" Could not read ", Count(unreadable, "path"), ".");
  return text;
}

Skipped Walk(int root, const std::string& start, const FileFilter& filter, const Visitor& visit) {
  Walker walker{.root = root, .start = start, .filter = &filter, .visit = &visit};
  walker.Enter(start, RulesAbove(root, start));
  return walker.skipped;
}

}  // namespace transom::runner
