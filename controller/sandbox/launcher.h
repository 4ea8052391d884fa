#pragma once

#include <sys/types.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "common/status.h"
#include "common/unique_fd.h"
#include "controller/limits/cgroup_home.h"
#include "controller/limits/systemd_scope.h"

namespace transom {

// The controller's end of the `transom-runner` process that makes sandboxes.
class Launcher {
 public:
  Launcher(std::string program, Environment environment)
      : program_(std::move(program)), environment_(std::move(environment)) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher() { Stop(); }

  const std::string& program() const { return program_; }

  // Optional: lets the process get ready while the caller does other work.
  absl::Status Start();

  // Where its sandboxes can have cgroups. After Start.
  const CgroupHome::Parents& cgroup_parents() const { return cgroups_->parents(); }

  // A process in new namespaces that is waiting for its plan.
  struct Launched {
    UniqueFd link;
    UniqueFd pidfd;
  };
  // Asks for a process now, so that the kernel makes its namespaces while its plan is worked out.
  // One that is not taken ends with this object, which the launcher outlives.
  class Early {
   public:
    explicit Early(Launcher* launcher);
    Early(const Early&) = delete;
    Early& operator=(const Early&) = delete;
    ~Early() { Take(); }

    // Nothing if it has been taken or could not be had, and then Launch tells why.
    std::optional<Launched> Take();

   private:
    friend class Launcher;

    Launcher* launcher_;
    std::optional<Launched> launched_;
  };

  // Starts another launcher if the last one died. Fails with kSandboxUnavailable.
  absl::StatusOr<Launched> Launch();

 private:
  absl::Status Spawn(const ScopeCommand& wrapper);
  bool StartInScope(const ScopeCommand& scope);
  void Stop();
  void ReceiveEarly();

  std::string program_;
  Environment environment_;
  std::optional<CgroupHome> cgroups_;
  bool is_in_scope_ = false;
  pid_t pid_ = -1;
  UniqueFd link_;
  std::deque<Early*> unanswered_;
};

// The error for a wall that could not be raised.
absl::Status SandboxUnavailable(std::string_view cause);

}  // namespace transom
