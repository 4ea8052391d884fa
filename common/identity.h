#pragma once

#include <sys/types.h>

namespace transom {

// The user and group id that a sandbox's processes see as their own.
inline constexpr uid_t kInsideId = 1000;

// Who a sandbox is on the host. It owns the copy of the workspace.
struct HostIdentity {
  uid_t uid = 0;
  gid_t gid = 0;
  // This process is root, so the ids are not its own.
  bool from_root = false;
  // Root of the whole machine, not of a container's user namespace.
  bool machine_root = false;
};

// An ordinary user's own ids. For root, ids that belong to no account.
const HostIdentity& SandboxIdentity();

}  // namespace transom
