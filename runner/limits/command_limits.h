#pragma once

#include <cstdint>

#include "common/status.h"

namespace transom::runner {

// What the kernel holds one call's processes to, behind the watchdog. Zero is no limit.
struct CommandLimits {
  uint64_t file_bytes = 0;
  uint64_t tasks = 0;  // Of the whole sandbox.
  double cpus = 0;

  bool operator==(const CommandLimits&) const = default;
};

// For a worker, before it starts anything.
absl::Status ApplyCommandLimits(const CommandLimits& limits);

// For a worker, at each call. Not a wall, since a command can widen it. It makes `nproc` tell build
// tools the truth.
void NarrowAffinity(double cpus);

}  // namespace transom::runner
