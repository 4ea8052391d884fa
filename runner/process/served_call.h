#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "common/unique_fd.h"
#include "runner/limits/command_limits.h"
#include "runner/process/call_channel.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// What pid 1 knows of a call that has not been answered yet.
struct ServedCall {
  ServedCall(const Request& request, pid_t worker_pid, CallChannel to_worker);

  // Then only its output is left, which may wait long for a slow reader.
  bool CommandHasEnded() const;

  // For the sandbox's end: lets a change that is under way finish, and drops its answer.
  void AwaitFileChange(absl::Time steady_deadline);

  pid_t worker;
  CallChannel channel;
  Request::BodyCase kind;
  bool has_command;
  bool only_reads;
  bool reports_start;
  bool is_changing_files;
  absl::Time deadline;   // On the call clock.
  CommandLimits limits;  // Its worker's.
  bool is_cancelled = false;
  pid_t command = 0;  // Once it has started.
  uint64_t uploaded_bytes = 0;
  std::vector<LimitHit::Kind> hits;
};

}  // namespace transom::runner
