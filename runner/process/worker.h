#pragma once

#include <string>

#include "runner/limits/command_limits.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

inline bool BeginsCall(const Request& request) {
  return request.has_tool() || request.has_execute() || request.has_transfer();
}

// Carries out a call in a fresh child of the supervisor and sends its events to `socket`. Calls
// that overlap have a process each, so that a slow or crashing one harms no other. After a call
// that left nothing behind, it waits for another, or for `socket` to close.
[[noreturn]] void BeWorker(int socket, const std::string& workspace, const CommandLimits& limits,
                           Request request);

}  // namespace transom::runner
