#include "controller/audit/json_fields.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "common/text.h"

namespace transom {
namespace {

TEST(JsonFieldsTest, QuotesEveryByteAsTheLibraryDoes) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string odd(1, static_cast<char>(byte));
    for (const std::string& text : {odd, "a\n\"" + odd + "\\\tb", odd + "\xC3\xA9"}) {
      const nlohmann::json expected = {{"text", ToValidUtf8(text)}};
      EXPECT_EQ(JsonFields().Text("text", text).Finish(), expected.dump(-1, ' ', true));
    }
  }
}

}  // namespace
}  // namespace transom
