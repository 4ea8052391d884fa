#pragma once

#include <string>

#include "controller/broker/active_run.h"

namespace transom {

// Stands for all that the stage's result depends on. `record` has the run's place. Blocks.
absl::StatusOr<std::string> PrepareKey(const RunRequest& request, const store::Run& record,
                                       const Snapshot& source);

// Runs the policy's prepare command on the run's snapshot, in a sandbox of its own that has the
// proxy, and gives that snapshot with what it installed. If this process is doing the same for
// another run, it waits and takes that one's result.
Task<absl::StatusOr<Snapshot>> PrepareSnapshot(ActiveRun* run, std::string key);

}  // namespace transom
