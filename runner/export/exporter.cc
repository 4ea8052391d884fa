#include "runner/export/exporter.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>

#include "common/files.h"
#include "common/layers/stamps.h"
#include "common/paths.h"
#include "runner/export/reporter.h"
#include "runner/export/source_facts.h"

namespace transom::runner {
namespace {

constexpr size_t kMaxIgnoreFileBytes = size_t{1} << 20;
// These leave room for the workspace's own path, and keep a few descriptors a level affordable.
constexpr size_t kMaxPathBytes = 3072;
constexpr int kMaxDepth = 200;

// One folder as one of the two trees has it.
struct Side {
  LayeredFolder files;
  IgnoreRules rules;
  bool ignored = false;
};

struct Folder {
  std::string path;
  int depth = 0;
  Side before;
  Side after;
  UniqueFd upper;         // Of an overlay.
  bool replaced = false;  // A file of the patch takes its place, so all that it held must go.
};

// One name in a Folder.
struct Entry {
  std::string name;
  std::string path;
  TreeNode before;
  TreeNode after;
  TreeNode upper;
};

absl::StatusOr<Entry> EntryOf(const Folder& folder, const std::string& name) {
  Entry entry{.name = name, .path = JoinPath(folder.path, name)};
  ASSIGN_OR_RETURN(entry.before, folder.before.files.Find(name));
  ASSIGN_OR_RETURN(entry.after, folder.after.files.Find(name));
  ASSIGN_OR_RETURN(entry.upper, TreeNode::Find(folder.upper.get(), name));
  return entry;
}

// The bits beyond git's that a person would miss. The group's right to write comes and goes with
// the umask, and a folder's set-group-id bit with its parent.
mode_t NotableBitsOf(const TreeNode& node) {
  constexpr mode_t kNotable = S_ISVTX | S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH | S_IWOTH;
  return node.info().st_mode & (kNotable | (node.is_folder() ? S_IXUSR : S_ISUID | S_ISGID));
}

bool LosesPermissions(const Entry& entry) {
  if (entry.after.is_link()) return false;
  const bool same_kind = ((entry.before.info().st_mode ^ entry.after.info().st_mode) & S_IFMT) == 0;
  const mode_t usual = entry.after.is_folder() ? 0744 : 0644;
  return NotableBitsOf(entry.after) != (same_kind ? NotableBitsOf(entry.before) : usual);
}

absl::StatusOr<bool> IsEmpty(const LayeredFolder& folder) {
  ASSIGN_OR_RETURN(const auto names, folder.Names());
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const TreeNode node, folder.Find(name));
    if (node.exists()) return false;
  }
  return true;
}

// Names that the upper layer lacks come from one lower folder. That is this folder's own unless it
// was renamed or made anew, and one inode tells which.
absl::StatusOr<bool> InheritsTheRest(const Folder& folder, const std::vector<std::string>& before,
                                     const std::vector<std::string>& upper) {
  const auto sample = std::ranges::find_if(
      before, [&](const std::string& name) { return !std::ranges::binary_search(upper, name); });
  if (sample == before.end()) return false;
  ASSIGN_OR_RETURN(const auto old_node, folder.before.files.Find(*sample));
  ASSIGN_OR_RETURN(const auto new_node, folder.after.files.Find(*sample));
  return old_node.exists() && old_node.IsSameInode(new_node);
}

class Exporter {
 public:
  Exporter(Reporter* reporter, SourceFacts facts) : reporter_(reporter), facts_(std::move(facts)) {}

  absl::Status Run(const ExportJob& job) {
    Folder root{.before = {.rules = facts_.OuterRules()}, .after = {.rules = facts_.OuterRules()}};
    ASSIGN_OR_RETURN(root.after.files, LayeredFolder::Open({job.new_tree()}));
    if (job.stamps().empty()) {
      ASSIGN_OR_RETURN(root.before.files, LayeredFolder::Open({job.old_tree()}));
      ASSIGN_OR_RETURN(root.upper, OpenAt(AT_FDCWD, job.upper(), O_RDONLY | O_DIRECTORY));
    } else {
      const std::vector<std::string> layers(job.old_layers().begin(), job.old_layers().end());
      ASSIGN_OR_RETURN(root.before.files, LayeredFolder::Open(layers));
      ASSIGN_OR_RETURN(const Stamps stamps, Stamps::Load(job.stamps()));
      untouched_ = stamps.FindUntouched(root.after.files, root.before.files);
    }
    return CompareFolder(root).status();
  }

 private:
  // Returns whether the patch adds or changes a file beneath the folder.
  absl::StatusOr<bool> CompareFolder(Folder& folder) {
    for (Side* side : {&folder.before, &folder.after}) {
      if (side->ignored) continue;
      const auto file = side->files.Find(".gitignore");
      if (!file.ok() || !file->exists()) continue;
      const auto rules = ReadFileBeneath(file->dir(), file->name(), kMaxIgnoreFileBytes);
      if (rules.ok()) side->rules.Add(facts_.FromRepositoryRoot(folder.path), *rules);
    }
    const uint64_t written_before = written_;
    ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesToCompare(folder));
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const Entry entry, EntryOf(folder, name));
      RETURN_IF_ERROR(Compare(folder, entry));
    }
    return written_ > written_before;
  }

  absl::StatusOr<std::vector<std::string>> NamesToCompare(const Folder& folder) const {
    ASSIGN_OR_RETURN(const auto before, folder.before.files.Names());
    if (!untouched_) {
      ASSIGN_OR_RETURN(std::vector<std::string> upper, NamesIn(folder.upper));
      ASSIGN_OR_RETURN(const bool inherits, InheritsTheRest(folder, before, upper));
      if (inherits) return upper;
    }
    ASSIGN_OR_RETURN(const auto after, folder.after.files.Names());
    std::vector<std::string> all = UnionOf(before, after);
    std::erase_if(all, [&](const std::string& name) {
      return untouched_ && untouched_->contains(JoinPath(folder.path, name));
    });
    return all;
  }

  absl::Status Compare(const Folder& parent, const Entry& entry) {
    if (!entry.before.exists() && !entry.after.exists()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool same, entry.before.IsSameBlob(entry.after));
    if (same) return NotePermissions(entry);
    if (IsGitFolderName(entry.name)) {
      ASSIGN_OR_RETURN(const bool trivial, OnlyIndexChanged(parent, entry));
      return trivial ? absl::OkStatus() : LeaveOut(entry, LeftOutPath::GIT_METADATA);
    }
    if (const auto reason = ReasonToLeaveOut(parent, entry)) return LeaveOut(entry, *reason);

    const bool was_folder = entry.before.is_folder();
    const bool is_folder = entry.after.is_folder();
    if (was_folder && is_folder) return Descend(parent, entry, false).status();
    // What is new comes first: if it goes in the patch, what it replaces must go too.
    ASSIGN_OR_RETURN(const bool written, AddNew(parent, entry));
    const bool must_go = written || parent.replaced;
    if (was_folder) return Descend(parent, entry, must_go).status();
    if (!entry.before.exists() || (entry.after.is_blob() && written)) return absl::OkStatus();
    if (!must_go && WasIgnored(parent, entry)) {
      return entry.after.exists() ? absl::OkStatus() : LeaveOut(entry, LeftOutPath::IGNORED);
    }
    return reporter_->Deleted(entry.path);
  }

  // Reasons that hold for both sides of an entry.
  std::optional<LeftOutPath::Reason> ReasonToLeaveOut(const Folder& parent,
                                                      const Entry& entry) const {
    if (facts_.IsWithheld(entry.path)) return LeftOutPath::WITHHELD;
    if (entry.path.size() > kMaxPathBytes || parent.depth >= kMaxDepth) {
      return LeftOutPath::TOO_DEEP;
    }
    // git refuses a whole patch that makes .gitmodules a link.
    if (entry.after.is_link() && std::ranges::any_of(SplitPath(entry.path), IsGitModulesName)) {
      return LeftOutPath::GIT_METADATA;
    }
    const bool ignored = (!entry.before.exists() || WasIgnored(parent, entry)) &&
                         (!entry.after.exists() || IsIgnored(parent, entry));
    if (ignored && !parent.replaced) return LeftOutPath::IGNORED;
    if (entry.after.is_blob() && !reporter_->HasRoomFor(entry.after.size())) {
      return LeftOutPath::TOO_LARGE;
    }
    return std::nullopt;
  }

  // Handles the new side of an entry that is not a folder on both sides. Returns whether the patch
  // writes at or beneath its path.
  absl::StatusOr<bool> AddNew(const Folder& parent, const Entry& entry) {
    if (!entry.after.exists()) return false;
    const bool edited = entry.before.is_blob() && entry.after.is_blob();
    if (!edited && IsIgnored(parent, entry)) {
      RETURN_IF_ERROR(LeaveOut(entry, LeftOutPath::IGNORED));
      return false;
    }
    if (entry.after.is_folder()) return Descend(parent, entry, false);
    if (!entry.after.is_blob()) {
      RETURN_IF_ERROR(LeaveOut(entry, LeftOutPath::SPECIAL_FILE));
      return false;
    }
    RETURN_IF_ERROR(reporter_->Changed(entry.path, entry.after));
    RETURN_IF_ERROR(NotePermissions(entry));
    ++written_;
    return true;
  }

  absl::StatusOr<Folder> Enter(const Folder& parent, const Entry& entry) const {
    const auto side_of = [&](const Side& outer) {
      return Side{.rules = outer.rules, .ignored = Ignores(outer, entry.path, true)};
    };
    Folder folder{.path = entry.path,
                  .depth = parent.depth + 1,
                  .before = side_of(parent.before),
                  .after = side_of(parent.after)};
    ASSIGN_OR_RETURN(folder.before.files, parent.before.files.OpenChild(entry.name));
    ASSIGN_OR_RETURN(folder.after.files, parent.after.files.OpenChild(entry.name));
    ASSIGN_OR_RETURN(folder.upper, entry.upper.OpenFolder());
    return folder;
  }

  absl::StatusOr<bool> Descend(const Folder& parent, const Entry& entry, bool replaced) {
    ASSIGN_OR_RETURN(Folder folder, Enter(parent, entry));
    folder.replaced = replaced;
    // As in git, the rules around a submodule stop at its door.
    ASSIGN_OR_RETURN(const TreeNode git, folder.before.files.Find(".git"));
    if (git.exists()) folder.before.rules = folder.after.rules = IgnoreRules();
    if (entry.after.is_folder()) RETURN_IF_ERROR(NotePermissions(entry));
    const bool is_made = !entry.before.is_folder();
    // One that a file replaces does go.
    if (is_made || (!entry.after.is_folder() && !replaced)) {
      ASSIGN_OR_RETURN(const bool empty,
                       IsEmpty(is_made ? folder.after.files : folder.before.files));
      if (empty) RETURN_IF_ERROR(reporter_->LeftOut(entry.path + "/", LeftOutPath::EMPTY_FOLDER));
    }
    return CompareFolder(folder);
  }

  bool Ignores(const Side& side, const std::string& path, bool is_folder) const {
    return side.ignored || side.rules.Matches(facts_.FromRepositoryRoot(path), is_folder);
  }

  // Each side goes by its own tree's rules, so a new rule cannot hide an edit to an old file.
  bool WasIgnored(const Folder& parent, const Entry& entry) const {
    return Ignores(parent.before, entry.path, entry.before.is_folder()) &&
           !facts_.tracked_unknown() && !facts_.Tracks(entry.path);
  }

  bool IsIgnored(const Folder& parent, const Entry& entry) const {
    return Ignores(parent.after, entry.path, entry.after.is_folder()) && !facts_.Tracks(entry.path);
  }

  // `git status` rewrites the index, and those of submodules, which is not worth a reviewer's
  // attention. With `holds_modules`, the folder may be one on the way to a submodule's.
  absl::StatusOr<bool> OnlyIndexChanged(const Folder& parent, const Entry& entry,
                                        bool holds_modules = false) const {
    if (!entry.before.is_folder() || !entry.after.is_folder() || parent.depth >= kMaxDepth) {
      return false;
    }
    ASSIGN_OR_RETURN(const Folder folder, Enter(parent, entry));
    ASSIGN_OR_RETURN(const TreeNode head, folder.after.files.Find("HEAD"));
    if (!head.exists() && !holds_modules) return false;
    ASSIGN_OR_RETURN(const auto names, NamesToCompare(folder));
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const Entry child, EntryOf(folder, name));
      if (!child.before.exists() && !child.after.exists()) continue;
      if (head.exists() && name == "index") continue;
      if (head.exists() && name != "modules") return false;
      ASSIGN_OR_RETURN(const bool trivial, OnlyIndexChanged(folder, child, true));
      if (!trivial) return false;
    }
    return true;
  }

  absl::Status NotePermissions(const Entry& entry) {
    return LosesPermissions(entry) ? LeaveOut(entry, LeftOutPath::PERMISSIONS) : absl::OkStatus();
  }

  absl::Status LeaveOut(const Entry& entry, LeftOutPath::Reason reason) {
    const TreeNode& node = entry.after.exists() ? entry.after : entry.before;
    return reporter_->LeftOut(node.is_folder() ? entry.path + "/" : entry.path, reason);
  }

  Reporter* reporter_;
  SourceFacts facts_;
  std::optional<PathSet> untouched_;  // Of a plain copy.
  uint64_t written_ = 0;
};

}  // namespace

absl::Status ExportChanges(int link, const ExportJob& job) {
  ASSIGN_OR_RETURN(SourceFacts facts, SourceFacts::Load(job));
  Reporter reporter(link, job);
  RETURN_IF_ERROR(Exporter(&reporter, std::move(facts)).Run(job));
  return reporter.Done();
}

}  // namespace transom::runner
