#pragma once

#include <string>
#include <vector>

#include "controller/broker/active_run.h"

namespace transom {

struct ExecOutput {
  store::Stream standard_output;
  store::Stream standard_error;
};

struct ExecCommand {
  std::vector<std::string> argv;
  CommandStreams* streams = nullptr;
  // If set, it gets the streams with only the key redacted, and the record keeps up to
  // limits.transfer of each, and not just limits.output.
  ExecOutput* output = nullptr;
  bool has_gateway = false;  // The command is an agent, which may ask the policy's model.
};

// Runs the caller's own command in a new run. It is not a model's call, so the gate has no say.
Task<absl::StatusOr<store::Run>> ConductExecRun(RunServices services, RunRequest request,
                                                ExecCommand command);

}  // namespace transom
