#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "common/identity.h"
#include "common/status.h"
#include "common/unique_fd.h"
#include "transom/runner/link.pb.h"

// Mounts as descriptors, so that no path is looked up twice. Each is made detached and then
// attached. `attributes` are MOUNT_ATTR_* flags.
namespace transom::runner {

using MountOptions = std::vector<std::pair<std::string, std::string>>;  // An empty value is a flag.

absl::StatusOr<UniqueFd> NewFileSystem(const std::string& type, const MountOptions& options,
                                       uint64_t attributes);

// A copy of the mounts at and beneath `path`, with `attributes` set on all of them.
absl::StatusOr<UniqueFd> CloneTree(int dir, const std::string& path, uint64_t attributes);

absl::StatusOr<UniqueFd> NewOverlay(const Mount& mount, const HostIdentity& identity,
                                    uint64_t attributes);

absl::Status Attach(int mount, int place);

// This one mount, not those beneath it.
absl::Status MakeReadOnly(int mount);

}  // namespace transom::runner
