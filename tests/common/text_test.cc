#include "common/text.h"

#include <gtest/gtest.h>

namespace transom {
namespace {

TEST(TextTest, EscapesEveryKindOfInvalidUtf8) {
  EXPECT_EQ(ToValidUtf8("café 😀"), "café 😀");
  EXPECT_EQ(ToValidUtf8(std::string_view("a\0\xff", 3)), "a\\x00\\xff");
  EXPECT_EQ(ToValidUtf8("\xe0\x80\xaf"), "\\xe0\\x80\\xaf") << "overlong";
  EXPECT_EQ(ToValidUtf8("\xed\xa0\x80"), "\\xed\\xa0\\x80") << "surrogate";
  EXPECT_EQ(ToValidUtf8("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80") << "past U+10FFFF";
  EXPECT_EQ(ToValidUtf8("\xe2\x82"), "\\xe2\\x82") << "cut short";
}

TEST(TextTest, NothingThatActsOnATerminalGetsThrough) {
  EXPECT_EQ(TerminalSafe("\x1b[2J\r\a\x7f"), "\\x1b[2J\\r\\x07\\x7f");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(TerminalSafe("\u009b\u202e"), "\\u009b\\u202e");
  EXPECT_EQ(TerminalSafe("a\tb\n"), "a\tb\n");
  EXPECT_EQ(OneLine("a\tb\n"), "a\\tb\\n");
}

TEST(TextTest, CutsBetweenCharacters) {
  EXPECT_EQ(Utf8Prefix("aé€", 5), "aé");
  EXPECT_EQ(Utf8Suffix("aé€", 4), "€");
  EXPECT_EQ(OneLine("aé€", 2), "a...");
}

TEST(TextTest, FindsABadByteAnywhereAmongAscii) {
  for (size_t at = 0; at < 20; ++at) {
    std::string text(20, 'a');
    EXPECT_TRUE(IsValidUtf8(std::string(text).insert(at, "\xC3\xA9")));
    text[at] = '\xC3';
    EXPECT_FALSE(IsValidUtf8(text)) << at;
  }
}

}  // namespace
}  // namespace transom
