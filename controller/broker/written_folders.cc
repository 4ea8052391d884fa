#include "controller/broker/written_folders.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <algorithm>
#include <optional>

#include "common/files.h"
#include "common/layers/tree_node.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/workspace/digest.h"
#include "controller/workspace/upper_copy.h"

namespace transom {
namespace {

std::optional<std::string> PathInScratch(const runner::Mount& mount, const std::string& scratch) {
  if (!mount.writable()) return std::nullopt;
  return RelativeTo(mount.upper().empty() ? mount.source() : mount.upper(), scratch);
}

// The earlier mount in which a step's target lies, if any. A change to an image is in no mount.
const runner::Mount* HolderOf(const runner::Plan& plan, int step) {
  if (plan.mounts(step).in_image()) return nullptr;
  for (int earlier = step - 1; earlier >= 0; --earlier) {
    const runner::Mount& mount = plan.mounts(earlier);
    if (!mount.in_image() && IsWithin(plan.mounts(step).target(), mount.target())) return &mount;
  }
  return nullptr;
}

bool ComesFromBelow(const runner::Mount& holder, const std::string& path) {
  return std::ranges::any_of(holder.layers(), [&path](const std::string& layer) {
    struct stat info{};
    return lstat(JoinPath(layer, path).c_str(), &info) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
  });
}

// Whether the step mounts something. The others make a file or a link, or cover nothing.
bool IsMounted(const runner::Mount& step, const runner::Mount& holder) {
  if (step.kind() == runner::Mount::SYMLINK) return false;
  if (step.kind() != runner::Mount::FILE && step.kind() != runner::Mount::MASK) return true;
  return ComesFromBelow(holder, RelativeTo(step.target(), holder.target()).value_or(""));
}

bool HasOverlayMark(int folder, std::string_view mark) {
  return fgetxattr(folder, OverlayAttribute(mark).c_str(), nullptr, 0) >= 0;
}

// A folder that was moved away leaves a whiteout, or whatever took its place.
absl::StatusOr<bool> IsPathInPlace(const runner::Mount& holder, const std::string& copy,
                                   const std::string& path) {
  ASSIGN_OR_RETURN(UniqueFd folder, OpenAt(AT_FDCWD, copy, O_RDONLY | O_DIRECTORY));
  std::string reached;
  for (const std::string_view name : SplitPath(path)) {
    reached = JoinPath(reached, name);
    ASSIGN_OR_RETURN(const TreeNode node, TreeNode::Find(folder.get(), std::string(name)));
    if (!node.exists()) return true;
    if (reached == path) return !node.is_link();
    if (!node.is_folder()) return false;
    ASSIGN_OR_RETURN(folder, node.OpenFolder());
    if (HasOverlayMark(folder.get(), "redirect")) return false;
    if (HasOverlayMark(folder.get(), "opaque") && ComesFromBelow(holder, reached)) return false;
  }
  return true;
}

}  // namespace

std::vector<WrittenFolder> WrittenFolders(const runner::Plan& plan, const std::string& scratch) {
  std::vector<WrittenFolder> folders;
  for (const runner::Mount& mount : plan.mounts()) {
    if (const auto path = PathInScratch(mount, scratch)) {
      folders.push_back({Sha256(mount.target()), mount.target(), *path});
    }
  }
  return folders;
}

absl::Status RequireMountsInPlace(const runner::Plan& plan, const std::string& target,
                                  const std::string& copy) {
  for (int step = 0; step < plan.mounts_size(); ++step) {
    const runner::Mount& mount = plan.mounts(step);
    const runner::Mount* holder = HolderOf(plan, step);
    if (holder == nullptr || holder->target() != target || !IsMounted(mount, *holder)) continue;
    const std::string path = RelativeTo(mount.target(), target).value_or("");
    if (IsPathInPlace(*holder, copy, path).value_or(false)) continue;
    return Error(ErrorCode::kConflict,
                 Cat("a command moved, replaced or locked a folder above the mount ",
                     OneLine(mount.target()), ", so no sandbox could start from these files. ",
                     "Put it back, or rewind to an earlier checkpoint."));
  }
  return absl::OkStatus();
}

void DropStepsThatWrite(runner::Plan& plan, const std::string& scratch, std::string_view target) {
  for (int step = plan.mounts_size() - 1; step >= 0; --step) {
    const runner::Mount& mount = plan.mounts(step);
    const runner::Mount* holder = HolderOf(plan, step);
    const bool writes =
        mount.kind() == runner::Mount::FILE || mount.kind() == runner::Mount::SYMLINK;
    if (!writes || holder == nullptr || (!target.empty() && holder->target() != target)) continue;
    if (PathInScratch(*holder, scratch) && !IsMounted(mount, *holder)) {
      plan.mutable_mounts()->DeleteSubrange(step, 1);
    }
  }
}

}  // namespace transom
