#include "runner/confine/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "common/files.h"
#include "runner/confine/diagnosis.h"

namespace transom::runner {
namespace {

absl::Status SetAttributes(int mount, uint64_t attributes, unsigned flags) {
  mount_attr change{.attr_set = attributes};
  if (mount_setattr(mount, "", AT_EMPTY_PATH | flags, &change, sizeof change) != 0) {
    return StepError(Step::kMounts, errno, "cannot restrict a mount");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<UniqueFd> NewFileSystem(const std::string& type, const MountOptions& options,
                                       uint64_t attributes) {
  const auto failure = [&type] {
    const int error = errno;
    return StepError(Step::kMounts, error, Cat("cannot mount ", type));
  };
  const UniqueFd context(fsopen(type.c_str(), FSOPEN_CLOEXEC));
  if (!context.valid()) return failure();
  for (const auto& [name, value] : options) {
    if (fsconfig(context.get(), value.empty() ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING,
                 name.c_str(), value.empty() ? nullptr : value.c_str(), 0) != 0) {
      return failure();
    }
  }
  if (fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return failure();
  UniqueFd mount(fsmount(context.get(), FSMOUNT_CLOEXEC, attributes));
  if (!mount.valid()) return failure();
  return mount;
}

absl::StatusOr<UniqueFd> CloneTree(int dir, const std::string& path, uint64_t attributes) {
  UniqueFd tree(open_tree(dir, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
  if (!tree.valid()) return ErrnoError(errno, Cat("cannot mount ", path));
  RETURN_IF_ERROR(SetAttributes(tree.get(), attributes, AT_RECURSIVE));
  return tree;
}

absl::StatusOr<UniqueFd> NewOverlay(const Mount& mount, const HostIdentity& identity,
                                    uint64_t attributes) {
  // The kernel wants two layers, and one layer is its own merged view.
  if (mount.layers_size() == 1 && mount.upper().empty()) {
    return CloneTree(AT_FDCWD, mount.layers(0), attributes);
  }
  // Options name folders by descriptor: a path could hold ':' or ',', or be too long.
  std::vector<UniqueFd> folders;
  const auto name_of = [&folders](const std::string& path) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(UniqueFd folder, OpenAt(AT_FDCWD, path, O_PATH | O_DIRECTORY));
    return Cat("/proc/self/fd/", folders.emplace_back(std::move(folder)).get());
  };
  std::string layers;
  for (const std::string& layer : mount.layers()) {
    ASSIGN_OR_RETURN(const std::string name, name_of(layer));
    layers += Cat(layers.empty() ? "" : ":", name);
  }
  MountOptions options = {{"lowerdir", layers}, {"index", "off"}, {"metacopy", "off"}};
  // Only the machine's root may write the attributes that let a lower folder be renamed.
  options.emplace_back(identity.machine_root ? "redirect_dir" : "userxattr",
                       identity.machine_root ? "on" : "");
  if (!mount.upper().empty()) {
    ASSIGN_OR_RETURN(const std::string upper, name_of(mount.upper()));
    ASSIGN_OR_RETURN(const std::string work, name_of(mount.work()));
    // Without `volatile`, unmounting syncs the host's whole file system.
    options.insert(options.end(), {{"upperdir", upper}, {"workdir", work}, {"volatile", ""}});
  }
  auto overlay = NewFileSystem("overlay", options, attributes);
  if (!overlay.ok()) return InStep(Step::kOverlay, overlay.status());
  return overlay;
}

absl::Status Attach(int mount, int place) {
  if (move_mount(mount, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return StepError(Step::kMounts, errno, "cannot attach a mount");
  }
  return absl::OkStatus();
}

absl::Status MakeReadOnly(int mount) { return SetAttributes(mount, MOUNT_ATTR_RDONLY, 0); }

}  // namespace transom::runner
