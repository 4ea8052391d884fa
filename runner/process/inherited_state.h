#pragma once

#include <sched.h>

#include <cstdint>
#include <vector>

namespace transom::runner {

// What a worker hands down to its commands, and a command could change from outside, as with
// `renice` or `prlimit`. A worker that is no longer as it began must not serve another call.
class InheritedState {
 public:
  InheritedState();

  // Puts back what can be. False if anything else differs, or this process has grown large.
  bool Restore() const;

 private:
  cpu_set_t affinity_{};
  std::vector<int64_t> settings_;
  int64_t peak_kibibytes_;
};

}  // namespace transom::runner
