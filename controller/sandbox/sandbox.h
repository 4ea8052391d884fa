#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/async/task.h"
#include "controller/gate/gate.h"
#include "controller/limits/limit_text.h"
#include "controller/sandbox/harness_calls.h"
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

  // Only for a WHOLE_TERMINAL, around its command. The first gives the window's size, and has
  // `on_resize` called on the I/O thread until the second.
  using ResizeHandler = std::function<void(const runner::WindowSize&)>;
  virtual runner::WindowSize LendTerminal(const ResizeHandler& /*on_resize*/) { return {}; }
  virtual void TakeTerminalBack() {}
};

class BackgroundProcesses;
class CallLink;

// Makes calls in a running sandbox, on the I/O thread. They may overlap, and must all have returned
// before this is destroyed. kRunnerFailed means that the sandbox is lost, or was hung up on. `stop`
// ends one call's processes, with kCancelled. A refused file is a FileError, a request that
// makes no sense is kUsage, and too many calls at once are kOverloaded.
class Sandbox {
 public:
  // Hits are counted in `limits`. From its first call on, nobody else may Receive from `process`.
  Sandbox(std::shared_ptr<RunnerProcess> process, LimitList* limits);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();  // Hangs up.

  // The result has not been checked yet. It ends with a sentence for each limit that stopped
  // something. Tools that change files take turns, and one that has begun finishes despite `stop`.
  Task<absl::StatusOr<runner::ToolResult>> Dispatch(ApprovedCall call, std::stop_token stop = {});

  Task<absl::StatusOr<CommandEnd>> Execute(std::vector<std::string> argv, CommandStreams* streams);

  Task<absl::StatusOr<CommandEnd>> Execute(HarnessCommand command, HarnessStreams streams,
                                           std::stop_token stop);

  // These three fail with EFBIG past `max_bytes`, and give the number of bytes.
  Task<absl::StatusOr<uint64_t>> ReadFile(FileRange range, uint64_t max_bytes, ByteSink sink,
                                          std::stop_token stop);
  Task<absl::StatusOr<uint64_t>> WriteFile(FileTarget target, uint64_t max_bytes, ByteSource source,
                                           std::stop_token stop);
  Task<absl::StatusOr<uint64_t>> ExportTar(std::string path, uint64_t max_bytes, ByteSink sink,
                                           std::stop_token stop);

  // Returns once it has started, or failed to. Unless that is an error, `on_end` is called once,
  // perhaps before this returns, and never after the destructor. The sandbox's loss ends it as
  // SIGKILL would. Too many at once is kOverloaded, and an unknown id is kNotFound.
  Task<absl::StatusOr<ProcessState>> StartProcess(HarnessCommand command,
                                                  std::optional<TerminalSize> terminal,
                                                  std::function<void(const ProcessState&)> on_end);
  Task<absl::StatusOr<ProcessReading>> ReadProcess(ProcessCursor cursor, std::stop_token stop);
  Task<absl::StatusOr<ProcessState>> WriteProcess(std::string id, std::string bytes, bool close,
                                                  std::stop_token stop);
  absl::StatusOr<ProcessState> SignalProcess(const std::string& id, int signal);
  absl::StatusOr<ProcessState> ResizeTerminal(const std::string& id, TerminalSize size);
  std::vector<ProcessState> ListProcesses() const;  // Oldest first.

  // From when Pause returns until Resume, no process in the sandbox runs, and new calls wait. One
  // at a time. Resume follows even a Pause that failed. It is no wall: a hostile process can have a
  // timer wake it for a moment.
  Task<absl::Status> Pause();
  void Resume();

  // As RunnerProcess::TakeListener.
  UniqueFd TakeListener() { return std::move(listener_); }

  // Returns when the sandbox is lost or hung up on, even if no call is in progress.
  Task<absl::Status> AwaitLoss();

 private:
  UniqueFd listener_;
  std::shared_ptr<CallLink> link_;
  std::shared_ptr<BackgroundProcesses> processes_;
};

}  // namespace transom
