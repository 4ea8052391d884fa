#include "common/head_tail.h"

#include <gtest/gtest.h>

#include <random>

#include "common/status.h"
#include "common/text.h"

namespace transom {
namespace {

HeadTail::Excerpt InRandomPieces(std::string_view bytes, size_t limit, std::mt19937& random) {
  HeadTail ends(limit);
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, 1 + (random() % 300));
    ends.Append(piece);
    bytes.remove_prefix(piece.size());
  }
  return ends.Render();
}

TEST(HeadTailTest, KeepsTheTrueEndsAndCountsTheRestExactly) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 1500, '\0');
    for (char& byte : bytes) byte = static_cast<char>('a' + (random() % 26));
    const size_t limit = 64 + (random() % 500);
    const auto [text, dropped] = InRandomPieces(bytes, limit, random);
    if (bytes.size() <= limit) {
      ASSERT_EQ(text, bytes);
      continue;
    }
    const size_t head = text.find('\n');
    ASSERT_LE(text.size(), limit);
    ASSERT_EQ(text, Cat(bytes.substr(0, head), "\n[... ", dropped, " bytes dropped ...]\n",
                        bytes.substr(head + dropped)));
  }
}

TEST(HeadTailTest, AnyBytesComeOutAsUtf8WithinTheLimit) {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 1500, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const size_t limit = 64 + (random() % 500);
    const std::string text = InRandomPieces(bytes, limit, random).text;
    ASSERT_LE(text.size(), limit);
    ASSERT_TRUE(IsValidUtf8(text));
  }
}

}  // namespace
}  // namespace transom
