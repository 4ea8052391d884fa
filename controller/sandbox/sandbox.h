#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/async/task.h"
#include "controller/gate/gate.h"
#include "controller/sandbox/runner_process.h"
#include "transom/runner/link.pb.h"

namespace transom {

// Where an executed command's input comes from and its output goes.
class CommandStreams {
 public:
  virtual ~CommandStreams() = default;

  virtual runner::Execute::Input input_kind() const = 0;

  // Calls `deliver` later, on the I/O thread, with up to kChunkBytes. Empty bytes end the input.
  virtual void RequestInput(std::function<void(std::string)> deliver) = 0;

  // Stream 1 or 2. False means that nobody reads it any more.
  virtual Task<bool> Write(int stream, std::string bytes) = 0;

  // The run has stopped, so no write may wait for its reader any longer.
  virtual void Abandon() = 0;
};

// Makes calls in a running sandbox, one at a time. An error means that the sandbox is lost.
class Sandbox {
 public:
  explicit Sandbox(std::shared_ptr<RunnerProcess> process) : process_(std::move(process)) {}

  // The result has not been checked yet.
  Task<absl::StatusOr<runner::ToolResult>> Dispatch(ApprovedCall call);

  Task<absl::StatusOr<runner::Exit>> Execute(std::vector<std::string> argv,
                                             CommandStreams* streams);

 private:
  runner::Request NewRequest();
  void FeedInput(CommandStreams* streams);

  std::shared_ptr<RunnerProcess> process_;
  uint64_t call_id_ = 0;
};

}  // namespace transom
