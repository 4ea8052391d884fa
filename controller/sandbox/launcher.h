#pragma once

#include <sys/types.h>

#include <string>

#include "common/status.h"
#include "common/unique_fd.h"

namespace transom {

// The controller's end of the `transom-runner` process that makes sandboxes.
class Launcher {
 public:
  explicit Launcher(std::string program) : program_(std::move(program)) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher() { Stop(); }

  // Optional: lets the process get ready while the caller does other work.
  absl::Status Start();

  // A process in new namespaces that is waiting for its plan.
  struct Launched {
    UniqueFd link;
    UniqueFd pidfd;
  };
  // Starts another launcher if the last one died. Fails with kSandboxUnavailable.
  absl::StatusOr<Launched> Launch();

 private:
  void Stop();

  std::string program_;
  pid_t pid_ = -1;
  UniqueFd link_;
};

// The error for a wall that could not be raised.
absl::Status SandboxUnavailable(std::string_view cause);

}  // namespace transom
