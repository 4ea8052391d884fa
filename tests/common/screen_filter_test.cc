#include "common/screen_filter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace transom {
namespace {

using ::testing::StartsWith;

std::string Filtered(std::string_view bytes) { return ScreenFilter().Pass(bytes); }

TEST(ScreenFilterTest, KeepsWhatDraws) {
  for (const char* drawing :
       {"plain \xc3\xa9\r\n\t\b", "\x1b[1;38;2;0;9;9mred\x1b[0m", "\x1b[2J\x1b[3;4H",
        "\x1b[?1049h\x1b[?25l", "\x1b[6n", "\x1b(0q\x1b(B", "\x1bM", "a\u200db"}) {
    EXPECT_EQ(Filtered(drawing), drawing);
  }
}

TEST(ScreenFilterTest, DropsWhatDoesMore) {
  for (const char* sequence :
       {"\x1b]52;c;aGk=\a", "\x1b]0;title\x1b\\", "\x1bP$qm\x1b\\", "\x1b_Gf=1;x\x1b\\", "\x1b[21t",
        "\x1b[3J", "\x1b[5i", "\x1b[?25;9001h", "\x1b[>1u", "\x1bktitle\x1b\\", "\x1bZ", "\x05"}) {
    EXPECT_EQ(Filtered(std::string("<") + sequence + ">"), "<>")
        << ::testing::PrintToString(sequence);
  }
}

TEST(ScreenFilterTest, LetsNoEightBitControlThrough) {
  EXPECT_EQ(Filtered("\x9d"
                     "0;x")
                .find('\x9d'),
            std::string::npos);
  EXPECT_EQ(Filtered("\xc2\x9d"
                     "0;x")
                .find('\x9d'),
            std::string::npos);
}

TEST(ScreenFilterTest, UndoesOnlyTheModesThatAreStillChanged) {
  ScreenFilter filter;
  filter.Pass("\x1b[?1049h\x1b[?25l\x1b[?2004h\x1b[?1049l");
  EXPECT_THAT(filter.Undoing(), StartsWith("\x1b[?25h\x1b[?2004l\x1b"
                                           "7"));
}

TEST(ScreenFilterTest, WhereverItIsSplitItGivesTheSameAndStartsNoString) {
  constexpr std::string_view kBytes = "\x1b\x1b\x1b[[]P_?;0125hmtJ\a\n\\(\xc3\xa9x";
  std::mt19937 random(7);
  for (int round = 0; round < 3000; ++round) {
    ScreenFilter filter;
    std::string whole;
    std::string in_pieces;
    while (whole.size() < 24)
      in_pieces += filter.Pass({&(whole += kBytes[random() % kBytes.size()]).back(), 1});
    ASSERT_EQ(in_pieces, Filtered(whole)) << ::testing::PrintToString(whole);
    for (const char* start : {"\x1b]", "\x1bP", "\x1b_", "\x1b\x1b"}) {
      ASSERT_EQ(in_pieces.find(start), std::string::npos) << ::testing::PrintToString(whole);
    }
  }
}

}  // namespace
}  // namespace transom
