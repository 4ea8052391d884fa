#include "controller/review/apply.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>
#include <functional>
#include <ranges>

#include "common/files.h"
#include "common/git_mode.h"
#include "common/paths.h"
#include "controller/review/apply_plan.h"
#include "controller/workspace/digest.h"

namespace transom {
namespace {

// Execute permission follows read permission, as in git.
mode_t PermissionsFor(const struct stat& old_file, uint32_t git_mode) {
  const mode_t old_mode = old_file.st_mode & ACCESSPERMS;
  if (GitModeOf(old_file.st_mode) == git_mode) return old_mode;
  return git_mode == kGitExecutable ? old_mode | ((old_mode & 0444) >> 2) : old_mode & 0666;
}

// New contents are written in full first. After that only renames are left, and each can be undone.
class Transaction {
 public:
  Transaction(int root, const Blobs& blobs) : root_(root), blobs_(blobs) {}

  absl::Status Run(const ApplyPlan& plan) {
    std::vector<std::string> drafts;
    for (const ApplyPlan::Write& write : plan.writes) {
      auto draft = WriteDraft(write);
      if (!draft.ok()) return ErrorAt(write.path, draft.status());
      drafts.push_back(*std::move(draft));
    }
    for (const std::string& path : plan.removals) {
      const std::string aside = JoinPath(ParentOf(path), TemporaryName());
      RETURN_IF_ERROR(ErrorAt(path, Move(path, aside)));
      set_aside_.push_back(aside);
    }
    for (size_t i = 0; i < drafts.size(); ++i) {
      const std::string& path = plan.writes[i].path;
      RETURN_IF_ERROR(ErrorAt(path, MakeFolder(std::string(ParentOf(path)))));
      RETURN_IF_ERROR(ErrorAt(path, Move(drafts[i], path)));
    }
    return absl::OkStatus();
  }

  void Commit() {
    for (const std::string& aside : set_aside_) {
      Remove(aside).IgnoreError();
      // As git does, drop the folders that this leaves empty.
      std::string folder(ParentOf(aside));
      while (!folder.empty() && RemoveEmptyFolder(folder).ok()) {
        folder = std::string(ParentOf(folder));
      }
    }
  }

  absl::Status RollBack() {
    absl::Status status;
    for (const auto& undo : std::views::reverse(undo_)) status.Update(undo());
    return status;
  }

 private:
  static absl::Status ErrorAt(const std::string& path, const absl::Status& status) {
    const int error = ErrnoOf(status);
    return error == 0 ? status : ErrnoError(error, Cat("cannot write ", path));
  }

  std::string TemporaryName() { return Cat(".transom-", id_, "-", ++names_); }

  absl::StatusOr<UniqueFd> OpenParent(const std::string& path) const {
    return OpenBeneath(root_, std::string(ParentOf(path)), O_PATH | O_DIRECTORY);
  }

  // Root applying to a user's tree must not leave files that the user cannot edit.
  static absl::Status CopyOwner(const struct stat& from, int dir, const std::string& name) {
    if (fchownat(dir, name.c_str(), from.st_uid, from.st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
        errno == EPERM || errno == EINVAL) {
      return absl::OkStatus();
    }
    return ErrnoError(errno, name);
  }

  static absl::Status OwnLikeFolder(int dir, const std::string& name) {
    struct stat folder{};
    if (geteuid() != 0 || fstat(dir, &folder) != 0) return absl::OkStatus();
    return CopyOwner(folder, dir, name);
  }

  // In the nearest folder that exists, so that the rename stays on one file system.
  absl::StatusOr<std::string> WriteDraft(const ApplyPlan::Write& write) {
    std::string draft = write.path;
    while (!ParentOf(draft).empty() && !OpenParent(draft).ok()) {
      draft = std::string(ParentOf(draft));
    }
    const std::string name = TemporaryName();
    draft = JoinPath(ParentOf(draft), name);
    ASSIGN_OR_RETURN(const UniqueFd dir, OpenParent(draft));
    ASSIGN_OR_RETURN(const std::string content, blobs_.Get(write.version.sha256()));
    undo_.emplace_back([this, draft] { return Remove(draft); });

    const uint32_t mode = write.version.mode();
    if (mode == kGitLink) {
      if (symlinkat(content.c_str(), dir.get(), name.c_str()) != 0) return ErrnoError(errno, name);
      RETURN_IF_ERROR(OwnLikeFolder(dir.get(), name));
      return draft;
    }
    ASSIGN_OR_RETURN(const UniqueFd file, OpenAt(dir.get(), name, O_WRONLY | O_CREAT | O_EXCL,
                                                 mode == kGitExecutable ? 0777 : 0666));
    struct stat old_file{};
    const auto replaced = OpenBeneath(root_, write.replaces, O_PATH | O_NOFOLLOW);
    if (replaced.ok() && fstat(replaced->get(), &old_file) == 0 && S_ISREG(old_file.st_mode)) {
      RETURN_IF_ERROR(CopyOwner(old_file, dir.get(), name));
      if (fchmod(file.get(), PermissionsFor(old_file, mode)) != 0) return ErrnoError(errno, name);
    } else {
      RETURN_IF_ERROR(OwnLikeFolder(dir.get(), name));
    }
    RETURN_IF_ERROR(WriteAll(file.get(), content));
    // The old version is about to go, so the new one must really be on the disk.
    if (!write.replaces.empty() && fdatasync(file.get()) != 0) return ErrnoError(errno, name);
    return draft;
  }

  absl::Status Rename(const std::string& from, const std::string& to) const {
    ASSIGN_OR_RETURN(const UniqueFd from_dir, OpenParent(from));
    ASSIGN_OR_RETURN(const UniqueFd to_dir, OpenParent(to));
    const std::string old_name(NameOf(from));
    const std::string new_name(NameOf(to));
    const auto rename_with = [&](unsigned flags) {
      return renameat2(from_dir.get(), old_name.c_str(), to_dir.get(), new_name.c_str(), flags) ==
             0;
    };
    // EINVAL: NFS and some others do not know the flag.
    if (rename_with(RENAME_NOREPLACE) || (errno == EINVAL && rename_with(0))) {
      return absl::OkStatus();
    }
    return ErrnoError(errno, Cat("cannot rename ", from, " to ", to));
  }

  absl::Status Move(const std::string& from, const std::string& to) {
    RETURN_IF_ERROR(Rename(from, to));
    undo_.emplace_back([this, source = from, target = to] { return Rename(target, source); });
    return absl::OkStatus();
  }

  absl::Status MakeFolder(const std::string& path) {
    if (path.empty() || OpenBeneath(root_, path, O_PATH | O_DIRECTORY).ok()) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(MakeFolder(std::string(ParentOf(path))));
    ASSIGN_OR_RETURN(const UniqueFd dir, OpenParent(path));
    const std::string name(NameOf(path));
    if (mkdirat(dir.get(), name.c_str(), 0777) != 0) return ErrnoError(errno, path);
    undo_.emplace_back([this, path] { return RemoveEmptyFolder(path); });
    return OwnLikeFolder(dir.get(), name);
  }

  absl::Status Remove(const std::string& path) const {
    ASSIGN_OR_RETURN(const UniqueFd dir, OpenParent(path));
    const std::string name(NameOf(path));
    // On a read-only file system, removing a missing name fails with EROFS.
    if (!OpenAt(dir.get(), name, O_PATH | O_NOFOLLOW).ok()) return absl::OkStatus();
    return RemoveTree(dir.get(), name);
  }

  absl::Status RemoveEmptyFolder(const std::string& path) const {
    ASSIGN_OR_RETURN(const UniqueFd dir, OpenParent(path));
    if (unlinkat(dir.get(), std::string(NameOf(path)).c_str(), AT_REMOVEDIR) == 0) {
      return absl::OkStatus();
    }
    return ErrnoError(errno, Cat("cannot remove ", path));
  }

  int root_;
  const Blobs& blobs_;
  std::string id_ = RandomId();
  int names_ = 0;
  std::vector<std::string> set_aside_;
  std::vector<std::function<absl::Status()>> undo_;
};

}  // namespace

absl::StatusOr<bool> ApplyChange(const std::string& workspace, const store::ChangeSet& change,
                                 const Blobs& blobs) {
  const auto root = LockFolder(workspace, LOCK_EX);
  if (!root.ok()) {
    return Error(ErrorCode::kBadWorkspace, Cat(MessageOf(root.status()),
                                               ". Put the workspace back, or use the patch "
                                               "elsewhere with `transom diff ID | git apply`."));
  }
  const auto plan = PlanApply(root->get(), change);
  RETURN_IF_ERROR(WithDefaultCode(ErrorCode::kConflict, plan.status()));
  Transaction transaction(root->get(), blobs);
  absl::Status written = transaction.Run(*plan);
  if (written.ok()) {
    transaction.Commit();
    return !plan->writes.empty() || !plan->removals.empty();
  }
  const absl::Status undone = transaction.RollBack();
  if (undone.ok() && ErrnoOf(written) == 0) return written;
  return Error(ErrorCode::kConflict,
               Cat(MessageOf(written),
                   undone.ok() ? ". Nothing was applied. Fix that and apply again."
                               : Cat(". Undoing failed too (", MessageOf(undone),
                                     "): the old files are in the tree, named .transom-*.")));
}

}  // namespace transom
