#pragma once

#include "common/status.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// Pid 1 of a sandbox: starts a worker for each call, relays its events and reaps orphans. Returns
// when `link` closes. It never waits on a worker, so nothing inside can make it miss that.
absl::Status Supervise(int link, const ServeJob& job);

}  // namespace transom::runner
