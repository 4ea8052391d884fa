#pragma once

#include <string>
#include <vector>

#include "controller/broker/active_run.h"

namespace transom {

struct ExecCommand {
  std::vector<std::string> argv;
  CommandStreams* streams = nullptr;
  // The record keeps up to limits.transfer of each stream, and not just limits.output.
  bool keep_output = false;
};

// Runs the caller's own command in a new run. It is not a model's call, so the gate has no say.
Task<absl::StatusOr<store::Run>> ConductExecRun(RunServices services, RunRequest request,
                                                ExecCommand command);

}  // namespace transom
