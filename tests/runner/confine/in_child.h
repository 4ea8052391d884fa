#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "common/status.h"

namespace transom::runner {

// Raises a wall in a child process and makes one attempt behind it. Returns the attempt's errno, 0
// if it worked, or minus the signal that ended the child.
inline int ErrnoBehind(const std::function<absl::Status()>& wall,
                       const std::function<long()>& attempt) {
  const pid_t child = fork();
  if (child == 0) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !wall().ok()) _exit(255);
    _exit(attempt() < 0 ? errno : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace transom::runner
