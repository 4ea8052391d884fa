#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "common/status.h"
#include "common/unique_fd.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

struct CommandSpec {
  std::string program;  // Looked up on PATH.
  std::vector<std::string> argv;
  Execute::Input input = Execute::NONE;
  WindowSize window;
  bool merge_output = false;
  absl::Duration timeout = absl::InfiniteDuration();
};

Exit FailedStart(int error);

// One command and its streams. It makes the calling process a subreaper, so a worker has one
// command at a time.
class Command {
 public:
  struct Listener {
    std::function<void(int stream, std::string_view bytes)> on_output;  // Stream 1 or 2.
    std::function<void(pid_t)> on_started;
    std::function<void(bool taken)> on_input;  // False if nothing reads it any more.
    int control = -1;                          // Watched while the command runs.
    std::function<void()> on_control;
  };

  explicit Command(Listener listener) : listener_(std::move(listener)) {}

  // Returns when the command's own process ends, whatever it left in the background. A time-out
  // ends all of its processes. A program that cannot start is an Exit with `spawn_errno`.
  absl::StatusOr<Exit> Run(const CommandSpec& spec);

  // For on_control. Empty bytes end the input.
  void Feed(std::string bytes);
  void CloseOutput(int stream);
  void Signal(int signal) const;  // To its process group.
  void Resize(const WindowSize& window) const;

  // After Run: whether it has left nothing behind.
  bool IsOver() const { return !has_children_ && (pid_ < 0 || !HasOpenOutput()); }

  // Returns when the background processes have gone, so that the watchdog knows whose they are. It
  // reads and drops their output, so that they never get SIGPIPE.
  absl::Status Linger();

 private:
  absl::StatusOr<UniqueFd> OpenInput(Execute::Input kind);
  absl::StatusOr<std::array<UniqueFd, 3>> OpenPipes(const CommandSpec& spec);
  absl::StatusOr<std::array<UniqueFd, 3>> OpenWholeTerminal(const WindowSize& window);
  absl::StatusOr<int> Spawn(const CommandSpec& spec);  // The errno of a failed start, or 0.
  absl::Status Pump(absl::Time deadline);
  size_t ReadOutput(size_t index);
  void WriteInput(bool hung_up);
  void Reap();
  absl::Status CollectLastOutput();
  bool HasOpenOutput() const { return outputs_[0].valid() || outputs_[1].valid(); }

  Listener listener_;
  pid_t pid_ = -1;
  std::optional<int> wait_status_;
  UniqueFd children_;
  bool has_children_ = false;
  std::array<UniqueFd, 2> outputs_;
  UniqueFd input_;
  bool input_is_terminal_ = false;
  std::string terminal_path_;  // Of a whole terminal.
  std::string pending_input_;
};

}  // namespace transom::runner
