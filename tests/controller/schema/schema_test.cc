#include "controller/schema/schema.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "controller/schema/strict_json.h"

namespace transom {
namespace {

using testing::HasSubstr;

std::string Mismatch(std::string_view schema, std::string_view value) {
  return std::string(
      MessageOf(Schema::Compile(schema).value().Validate(ParseStrictJson(value).value())));
}

struct Case {
  const char* schema;
  std::vector<const char*> valid;
  std::vector<const char*> invalid;
};

TEST(SchemaTest, KeywordsAcceptAndRefuse) {
  const Case cases[] = {
      {"true", {"null", "{}"}, {}},
      {"false", {}, {"null", "{}"}},
      {R"({"title":"t","description":"d","default":1,"examples":[],"$comment":"c"})", {"2"}, {}},
      {R"({"type":"integer"})", {"3", "3.0", "-0.0", "1e30"}, {"3.5", R"("3")", "true", "null"}},
      {R"({"type":"number"})", {"3", "3.5"}, {"false"}},
      {R"({"type":["string","null"]})", {R"("")", "null"}, {"0", "[]"}},
      {R"({"type":["object","boolean"]})", {"{}", "false"}, {"[]"}},
      {R"({"enum":[1,"a",[0]]})", {"1.0", R"("a")", "[0.0]"}, {"true", "[false]", "[0,0]"}},
      {R"({"const":{"a":1,"b":null}})", {R"({"b":null,"a":1})"}, {R"({"a":1,"c":null})", "{}"}},
      {R"({"const":-1})", {"-1"}, {"18446744073709551615"}},
      {R"({"minimum":1,"maximum":2})", {"1", "2.0", R"("x")"}, {"0.999", "2.001", "-1"}},
      {R"({"maximum":9007199254740992.0})", {"9007199254740992"}, {"9007199254740993"}},
      {R"({"exclusiveMinimum":1,"exclusiveMaximum":2})", {"1.5"}, {"1", "2"}},
      {R"({"minLength":2,"maxLength":2.0})", {R"("🙂é")", "1"}, {R"("🙂")", R"("abc")"}},
      {R"({"minItems":1,"maxItems":2})", {"[1]", "[1,2]", "{}"}, {"[]", "[1,2,3]"}},
      {R"({"items":{"type":"array"}})", {"[]", "[[]]", "1"}, {"[[],1]"}},
      {R"({"required":["a"]})", {R"({"a":null})", "[]"}, {"{}"}},
      {R"({"properties":{"pattern":false}})", {R"({"a":1})", "1"}, {R"({"pattern":1})"}},
      {R"({"properties":{"a":true},"additionalProperties":{"type":"null"}})",
       {R"({"a":1,"b":null})"},
       {R"({"b":1})"}},
      {R"({"additionalProperties":false})", {"{}", "[1]"}, {R"({"":1})"}},
  };
  for (const auto& [schema, valid, invalid] : cases) {
    for (const char* value : valid) EXPECT_EQ(Mismatch(schema, value), "") << schema << value;
    for (const char* value : invalid) EXPECT_NE(Mismatch(schema, value), "") << schema << value;
  }
}

TEST(SchemaTest, AKeywordItCannotEnforceIsRefused) {
  EXPECT_THAT(MessageOf(Schema::Compile(R"({"properties":{"a":{"pattern":"x"}}})").status()),
              HasSubstr("at /properties/a/pattern: this version does not support"));
  for (const char* schema : {R"({"$ref":"#"})", R"({"items":{"anyOf":[]}})", R"({"format":"uri"})",
                             R"({"$schema":"http://json-schema.org/draft-04/schema#"})"}) {
    EXPECT_FALSE(Schema::Compile(schema).ok()) << schema;
  }
}

TEST(SchemaTest, AMalformedSchemaIsRefused) {
  for (const char* schema :
       {"1", "{", R"({"type":"int"})", R"({"type":[]})", R"({"type":[1]})", R"({"enum":1})",
        R"({"minimum":"1"})", R"({"exclusiveMinimum":true})", R"({"minLength":-1})",
        R"({"maxItems":1.5})", R"({"required":"a"})", R"({"properties":[]})", R"({"items":[{}]})",
        R"({"additionalProperties":0})"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Schema::Compile(schema).status())) << schema;
  }
}

TEST(SchemaTest, AMismatchGivesThePointerWhatWasExpectedAndWhatCame) {
  EXPECT_EQ(
      Mismatch(R"({"properties":{"a/~":{"items":{"type":"integer"}}}})", R"({"a/~":[1,"x"]})"),
      R"(at /a~1~0/1: expected integer, got "x")");
  EXPECT_EQ(Mismatch(R"({"type":"object"})", "[1]"),
            "at the top level: expected object, got an array of 1 item");
  EXPECT_EQ(Mismatch(R"({"properties":{"a":{}},"required":["a"],"additionalProperties":false})",
                     R"({"b":1})"),
            "at /a: expected a value (it is required), got none; "
            "at /b: expected one of a, got an unknown property");
}

TEST(SchemaTest, MessagesAreBounded) {
  const std::string long_text(1000, 'x');
  std::string value = "{";
  for (int i = 0; i < 100; ++i) value += Cat("\"", i, long_text, "\":\"", long_text, "\",");
  value.back() = '}';
  const std::string message = Mismatch(R"({"additionalProperties":{"type":"null"}})", value);
  EXPECT_THAT(message, HasSubstr("expected null"));
  EXPECT_LT(message.size(), 1000);
}

}  // namespace
}  // namespace transom
