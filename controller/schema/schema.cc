#include "controller/schema/schema.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "controller/schema/keywords.h"
#include "controller/schema/strict_json.h"

namespace transom {

using Json = nlohmann::json;

namespace schema {
namespace {

constexpr size_t kMostMismatches = 5;
constexpr size_t kShownTextBytes = 60;
constexpr size_t kShownPointerBytes = 200;
constexpr size_t kShownExpectationBytes = 400;

}  // namespace

std::string Location::Describe() const {
  if (parent == nullptr) return "the top level";
  std::string pointer;
  for (const Location* step = this; step->parent != nullptr; step = step->parent) {
    const std::string shown = OneLine(step->name, kShownTextBytes);
    pointer = Cat("/", absl::StrReplaceAll(shown, {{"~", "~0"}, {"/", "~1"}}), pointer);
  }
  return OneLine(pointer, kShownPointerBytes);
}

void Mismatches::Add(const Location& where, std::string_view expected, std::string_view came) {
  if (full()) return;
  messages_.push_back(Cat("at ", where.Describe(), ": expected ",
                          OneLine(expected, kShownExpectationBytes), ", got ", came));
}

bool Mismatches::full() const { return messages_.size() >= kMostMismatches; }

absl::Status KeywordUse::Malformed(std::string_view expected) const {
  return absl::InvalidArgumentError(
      Cat("at ", where.Describe(), ": expected ", expected, ", got ", DescribeValue(argument)));
}

std::string DescribeValue(const Json& value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return Cat("an array of ", Count(value.size(), "item"));
  if (!value.is_string()) return value.dump();
  return Cat("\"", OneLine(value.get_ref<const std::string&>(), kShownTextBytes), "\"");
}

absl::StatusOr<Check> CompileSchema(const Json& schema, const Location& where) {
  if (schema.is_boolean()) {
    return [allows = schema.get<bool>()](const Json& value, const Location& at, Mismatches& found) {
      if (!allows) found.Add(at, "nothing", DescribeValue(value));
    };
  }
  if (!schema.is_object()) {
    return KeywordUse{schema, schema, where}.Malformed("a schema (an object, true or false)");
  }
  for (const auto& [name, argument] : schema.get_ref<const Json::object_t&>()) {
    if (std::ranges::find(Keywords(), name, &Keyword::name) == Keywords().end()) {
      return absl::InvalidArgumentError(
          Cat("at ", Location{&where, name}.Describe(),
              ": this version does not support that keyword; remove it"));
    }
  }
  std::vector<Check> checks;
  for (const Keyword& keyword : Keywords()) {
    const auto argument = schema.find(keyword.name);
    if (argument == schema.end()) continue;
    const Location inside{&where, keyword.name};
    ASSIGN_OR_RETURN(Check check, keyword.compile({*argument, schema, inside}));
    if (check) checks.push_back(std::move(check));
  }
  return [checks = std::move(checks)](const Json& value, const Location& at, Mismatches& found) {
    for (const Check& check : checks) {
      if (found.full()) return;
      check(value, at, found);
    }
  };
}

}  // namespace schema

struct Schema::Compiled {
  Json document;
  schema::Check check;
};

absl::StatusOr<Schema> Schema::Compile(std::string_view text) {
  auto compiled = std::make_shared<Compiled>();
  ASSIGN_OR_RETURN(compiled->document, ParseStrictJson(text));
  ASSIGN_OR_RETURN(compiled->check, schema::CompileSchema(compiled->document, {}));
  return Schema(std::move(compiled));
}

absl::Status Schema::Validate(const Json& value) const {
  schema::Mismatches found;
  compiled_->check(value, {}, found);
  if (found.messages().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrJoin(found.messages(), "; "));
}

}  // namespace transom
