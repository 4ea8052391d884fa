#include "controller/policy/units.h"

#include <gtest/gtest.h>

#include <utility>

namespace transom {
namespace {

TEST(UnitsTest, ReadsTimesAsPeopleWriteThem) {
  const std::pair<const char*, int64_t> cases[] = {
      {"90s", 90'000},     {"90", 90'000},       {" 90 Seconds ", 90'000},
      {"2m", 120'000},     {"1h30m", 5'400'000}, {"1h 30m", 5'400'000},
      {"1.5h", 5'400'000}, {"0.5", 500},         {"30d", 2'592'000'000},
      {"1ms", 1},          {"2 min", 120'000},
  };
  for (const auto& [text, milliseconds] : cases) {
    EXPECT_EQ(ParseDuration(text).value_or(absl::ZeroDuration()), absl::Milliseconds(milliseconds))
        << text;
  }
}

TEST(UnitsTest, RefusesTimesThatAreNotPositiveAndFinite) {
  for (const char* text : {"", "0", "0s", "-1s", "inf", "nan", "1e3", "s", "1h30", "1x", "1.2.3s",
                           ".", "3651d", "99999999999999999999999s", "0.1ms", "1 2"}) {
    EXPECT_EQ(CodeOf(ParseDuration(text).status()), ErrorCode::kUsage) << text;
  }
}

TEST(UnitsTest, ReadsSizesAsPeopleWriteThem) {
  const std::pair<const char*, uint64_t> cases[] = {
      {"64KiB", 65'536},       {"64 kib", 65'536},  {"64k", 65'536},     {"65536", 65'536},
      {"512m", 536'870'912},   {"1.5Ki", 1536},     {"64kB", 64'000},    {"12 bytes", 12},
      {"4 GB", 4'000'000'000}, {"1TiB", 1UL << 40}, {"4GiB", 4UL << 30},
  };
  for (const auto& [text, bytes] : cases) EXPECT_EQ(ParseSize(text).value_or(0), bytes) << text;
}

TEST(UnitsTest, RefusesWhatIsNotASize) {
  for (const char* text : {"", "-1", "GiB", "4 GiB 2", "1k1k", "4,000", "9999999TiB", "4 gigs"}) {
    EXPECT_EQ(CodeOf(ParseSize(text).status()), ErrorCode::kUsage) << text;
  }
}

}  // namespace
}  // namespace transom
