#include <map>
#include <optional>
#include <vector>

#include "common/patch/patch.h"
#include "runner/tools/apply_hunks.h"
#include "runner/tools/locate_hunk.h"
#include "runner/tools/messages.h"
#include "runner/tools/tools.h"
#include "runner/tools/transaction.h"

namespace transom::runner {
namespace {

using Action = FilePatch::Action;

mode_t WithExecutable(mode_t mode, std::optional<bool> executable) {
  if (!executable.has_value() || S_ISLNK(mode)) return mode;
  return *executable ? mode | ((mode & 0444) >> 2) : mode & ~mode_t{0111};
}

// "@@ -0,0" under the file's own name is how some tools write a new file.
bool StartsFromNothing(const FilePatch& file) {
  return file.hunks.size() == 1 && file.hunks.front().position == 0 &&
         OldLines(file.hunks.front()).empty();
}

// Works out a patch's changes without making any. Each file's part sees the parts before it.
class PatchPlan {
 public:
  explicit PatchPlan(const Tree& tree) : tree_(&tree) {}

  // Gives a line for the result.
  absl::StatusOr<std::string> Add(const FilePatch& file) {
    // A change of content goes through a link. Adding, deleting or moving one is about the link.
    const bool follows =
        !file.is_link && (file.action == Action::kUpdate || file.action == Action::kCopy);
    ASSIGN_OR_RETURN(const Entry entry, Resolve(file.path, follows));
    const bool exists = ModeOf(entry) != 0;
    if (file.action == Action::kAdd ||
        (file.action == Action::kUpdate && !exists && StartsFromNothing(file))) {
      return Create(file, entry);
    }
    if (!exists && (file.action != Action::kCopy || !entry.exists())) {
      return tree_->NotFound(entry.path);
    }
    if (file.action == Action::kDelete) return Delete(file, entry);
    if (file.action == Action::kUpdate) return Update(file, entry);
    return MoveOrCopy(file, entry);
  }

  std::vector<FileChange> TakeChanges() {
    std::vector<FileChange> changes;
    changes.reserve(planned_.size());
    for (auto& [path, change] : planned_) changes.push_back(std::move(change));
    return changes;
  }

 private:
  // A link that the patch has already removed or replaced is no longer followed.
  absl::StatusOr<Entry> Resolve(std::string_view path, bool follow) const {
    return tree_->Resolve(path, follow ? Tree::LastLink::kFollow : Tree::LastLink::kKeep,
                          [this](const std::string& link) { return planned_.contains(link); });
  }

  mode_t ModeOf(const Entry& entry) const {
    const auto found = planned_.find(entry.path);
    return found == planned_.end() ? entry.mode : found->second.mode;
  }

  absl::StatusOr<FileChange> ReadOriginal(const Entry& entry) const {
    ASSIGN_OR_RETURN(std::string content,
                     S_ISLNK(entry.mode) ? tree_->ReadLink(entry) : tree_->ReadForEdit(entry));
    return FileChange{entry.path, entry.mode, std::move(content)};
  }

  absl::StatusOr<FileChange> Read(const Entry& entry) const {
    const auto found = planned_.find(entry.path);
    return found == planned_.end() ? ReadOriginal(entry) : found->second;
  }

  // Gives the notes on its hunks.
  static absl::StatusOr<std::string> Patch(const FilePatch& file, FileChange& change) {
    if (!file.hunks.empty() && S_ISLNK(change.mode) != file.is_link) {
      return Refusal(Shown(file.path), file.is_link ? " is not" : " is",
                     " a symbolic link. Patch the file itself, and change links with run_command.");
    }
    ASSIGN_OR_RETURN(PatchedText patched, ApplyHunks(file.path, change.content, file.hunks));
    change.content = std::move(patched.content);
    change.mode = WithExecutable(change.mode, file.executable);
    return std::move(patched.notes);
  }

  // A folder is in the way only if it still holds a file at the commit.
  absl::Status RequireVacant(const Entry& entry) const {
    if (entry.path.empty()) return RequireFileOrNothing(entry);
    if (const mode_t mode = ModeOf(entry); mode == 0 || S_ISDIR(mode)) return absl::OkStatus();
    return Refusal(
        Shown(entry.path),
        " already exists. Update it, delete it earlier in the patch, or use write_file.");
  }

  void Remove(const Entry& entry) {
    if (entry.exists() && !S_ISDIR(entry.mode)) {
      planned_[entry.path] = {.path = entry.path};
    } else {
      planned_.erase(entry.path);
    }
  }

  absl::StatusOr<std::string> Create(const FilePatch& file, const Entry& entry) {
    RETURN_IF_ERROR(RequireVacant(entry));
    // Deleting a file and adding it again is a way to rewrite it.
    const mode_t file_mode = S_ISREG(entry.mode) ? entry.mode : kNewFileMode;
    FileChange change{entry.path,
                      file.is_link ? S_IFLNK : WithExecutable(file_mode, file.executable)};
    for (const Hunk& hunk : file.hunks) {
      for (const HunkLine& line : hunk.lines) change.content.append(line.text).append(line.ending);
    }
    planned_[entry.path] = std::move(change);
    return Cat("Added ", Shown(entry.path), ".");
  }

  absl::StatusOr<std::string> Delete(const FilePatch& file, const Entry& entry) {
    const mode_t mode = ModeOf(entry);
    if (S_ISDIR(mode)) return RequireFileOrNothing(entry);
    if (S_ISREG(mode) && !file.hunks.empty()) {
      ASSIGN_OR_RETURN(FileChange rest, Read(entry));
      RETURN_IF_ERROR(Patch(file, rest).status());
      if (!Trim(rest.content).empty() && rest.content != kByteOrderMark) {
        return Refusal(Shown(entry.path),
                       " has more lines than the patch removes. To delete it anyway, give its two "
                       "header lines with no hunk.");
      }
    }
    Remove(entry);
    return Cat("Deleted ", Shown(entry.path), ".");
  }

  absl::StatusOr<std::string> Update(const FilePatch& file, const Entry& entry) {
    ASSIGN_OR_RETURN(FileChange change, Read(entry));
    ASSIGN_OR_RETURN(const std::string notes, Patch(file, change));
    planned_[entry.path] = std::move(change);
    return Cat("Updated ", Shown(entry.path), ".", notes);
  }

  absl::StatusOr<std::string> MoveOrCopy(const FilePatch& file, const Entry& entry) {
    const bool moves = file.action == Action::kMove;
    // Git's copies are of the file as it was before the patch.
    ASSIGN_OR_RETURN(FileChange change,
                     !moves && entry.exists() ? ReadOriginal(entry) : Read(entry));
    ASSIGN_OR_RETURN(const std::string notes, Patch(file, change));
    if (moves) Remove(entry);
    ASSIGN_OR_RETURN(const Entry target, Resolve(file.new_path, false));
    RETURN_IF_ERROR(RequireVacant(target));
    change.path = target.path;
    planned_[target.path] = std::move(change);
    return Cat(moves ? "Moved " : "Copied ", Shown(entry.path), " to ", Shown(target.path), ".",
               notes);
  }

  const Tree* tree_;
  std::map<std::string, FileChange> planned_;
};

}  // namespace

absl::StatusOr<std::string> RunApplyPatch(const Tree& tree, const ApplyPatch& call) {
  ASSIGN_OR_RETURN(const std::vector<FilePatch> files, ParsePatch(call.patch()));
  PatchPlan plan(tree);
  std::string summary;
  for (const FilePatch& file : files) {
    const absl::StatusOr<std::string> line = plan.Add(file);
    if (!line.ok()) return Refusal("No file was changed. ", MessageOf(line.status()));
    summary.append(*line).push_back('\n');
  }
  RETURN_IF_ERROR(CommitChanges(tree.fd(), plan.TakeChanges()));
  return summary;
}

}  // namespace transom::runner
