#include "common/in_parallel.h"

#include <gmock/gmock.h>

#include <atomic>
#include <vector>

namespace transom {
namespace {

TEST(InParallelTest, TakesEachIndexOnceOnAThreadThatItWasAllowed) {
  for (const size_t count : {0, 1, 63, 64, 65, 512, 5001}) {
    for (const size_t threads : {0, 1, 3}) {
      std::vector<std::atomic<int>> visits(count);
      InParallel(count, threads, [&](size_t index, size_t thread) {
        EXPECT_LT(thread, std::max<size_t>(threads, 1));
        ++visits.at(index);
      });
      EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), count);
    }
  }
}

}  // namespace
}  // namespace transom
