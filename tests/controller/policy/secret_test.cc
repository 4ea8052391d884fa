#include "controller/policy/secret.h"

#include <gtest/gtest.h>

#include <type_traits>
#include <utility>

namespace transom {
namespace {

static_assert(!std::is_copy_constructible_v<Secret> && !std::is_copy_assignable_v<Secret>);

TEST(SecretTest, RedactsEveryOccurrence) {
  const Secret key("made-up1");
  EXPECT_EQ(key.Redact("made-up1made-up1 x made-up1"), "[redacted][redacted] x [redacted]");
  EXPECT_TRUE(key.AppearsIn("a made-up1."));
  EXPECT_FALSE(key.AppearsIn("a made-up."));
}

TEST(SecretTest, LeavesPlaceholdersAlone) {
  EXPECT_EQ(Secret("none").Redact("none of them"), "none of them");
  EXPECT_FALSE(Secret("none").AppearsIn("none of them"));
  EXPECT_EQ(Secret().Redact("text"), "text");
}

TEST(SecretTest, MovesToItsNewOwner) {
  Secret first("made-up-first");
  Secret second(std::move(first));
  Secret third("made-up-third");
  third = std::move(second);
  EXPECT_EQ(third.Reveal(), "made-up-first");
}

}  // namespace
}  // namespace transom
