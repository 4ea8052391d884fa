#pragma once

#include "common/status.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// A second wall behind the mounts: reads stay beneath the new root, and writes beneath the plan's
// writable mounts. Does nothing on a kernel without Landlock, or with only its first version, which
// forbids every rename between folders.
absl::Status ApplyLandlock(const Plan& plan);

}  // namespace transom::runner
