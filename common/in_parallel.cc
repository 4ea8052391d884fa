#include "common/in_parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <vector>

namespace transom {

size_t UsefulThreads() {
  constexpr int kMostThreads = 8;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return std::clamp(CPU_COUNT(&allowed), 1, kMostThreads);
}

void InParallel(size_t count, size_t threads,
                const std::function<void(size_t index, size_t thread)>& work) {
  constexpr size_t kRunLength = 64;
  constexpr size_t kLeastForAThread = 4 * kRunLength;
  std::atomic<size_t> next = 0;
  const auto take_runs = [&](size_t thread) {
    for (size_t start = 0; (start = next.fetch_add(kRunLength)) < count;) {
      for (size_t i = start; i < std::min(start + kRunLength, count); ++i) work(i, thread);
    }
  };
  std::vector<std::future<void>> helpers;
  try {
    while (helpers.size() + 1 < std::min(threads, count / kLeastForAThread)) {
      helpers.push_back(std::async(std::launch::async, take_runs, helpers.size() + 1));
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  take_runs(0);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace transom
