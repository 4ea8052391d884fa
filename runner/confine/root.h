#pragma once

#include "common/identity.h"
#include "common/status.h"
#include "common/unique_fd.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// Builds a read-only root from the plan's mounts, moves into it and detaches the host's. The plan
// must mount PROC. Returns a writable /proc/sys, which the new root does not show.
absl::StatusOr<UniqueFd> EnterNewRoot(const Plan& plan, const HostIdentity& identity);

}  // namespace transom::runner
