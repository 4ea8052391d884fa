#pragma once

#include <future>

namespace transom {

// For a process that makes one run. On another thread, it fills the tables that the run will need,
// while the caller opens the store. The result's destructor waits for that.
[[nodiscard]] std::future<void> WarmUpForRun();

}  // namespace transom
