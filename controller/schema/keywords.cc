#include "controller/schema/keywords.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "common/text.h"

namespace transom::schema {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kDialect = "https://json-schema.org/draft/2020-12/schema";

// The library compares mixed numbers through casts that lose digits or the sign.
long double Exact(const Json& number) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (number.is_number_unsigned()) return number.get<uint64_t>();
  if (number.is_number_integer()) return number.get<int64_t>();
  return number.get<double>();
}

bool IsInteger(const Json& value) {
  return value.is_number() && Exact(value) == std::floor(Exact(value));
}

bool Equal(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return Exact(left) == Exact(right);
  if (left.type() != right.type() || left.size() != right.size()) return false;
  if (left.is_primitive()) return left == right;
  for (auto a = left.begin(), b = right.begin(); a != left.end(); ++a, ++b) {
    if ((left.is_object() && a.key() != b.key()) || !Equal(*a, *b)) return false;
  }
  return true;
}

std::optional<std::vector<std::string>> Strings(const Json& list) {
  if (!list.is_array()) return std::nullopt;
  std::vector<std::string> strings;
  for (const Json& item : list) {
    if (!item.is_string()) return std::nullopt;
    strings.push_back(item.get<std::string>());
  }
  return strings;
}

Check Expect(std::string expected, std::function<bool(const Json&)> holds) {
  return [expected = std::move(expected), holds = std::move(holds)](
             const Json& value, const Location& where, Mismatches& found) {
    if (!holds(value)) found.Add(where, expected, DescribeValue(value));
  };
}

absl::StatusOr<Check> Annotation(const KeywordUse& /*use*/) { return Check(); }

absl::StatusOr<Check> Dialect(const KeywordUse& use) {
  if (use.argument == kDialect || use.argument == Cat(kDialect, "#")) return Check();
  return use.Malformed(kDialect);
}

absl::StatusOr<Check> Type(const KeywordUse& use) {
  constexpr std::string_view kTypes[] = {"null",   "boolean", "object", "array",
                                         "number", "integer", "string"};
  const auto is_type = [&kTypes](const std::string& name) {
    return std::ranges::find(kTypes, name) != std::end(kTypes);
  };
  const auto names = Strings(use.argument.is_string() ? Json::array({use.argument}) : use.argument);
  if (!names || names->empty() || !std::ranges::all_of(*names, is_type)) {
    return use.Malformed("null, boolean, object, array, number, integer, string or a list of them");
  }
  return Expect(absl::StrJoin(*names, " or "), [types = *names](const Json& value) {
    return std::ranges::any_of(types, [&value](const std::string& type) {
      return type == "integer" ? IsInteger(value) : type == value.type_name();
    });
  });
}

absl::StatusOr<Check> Enum(const KeywordUse& use) {
  if (!use.argument.is_array()) return use.Malformed("an array");
  return Expect(Cat("one of ", use.argument.dump()), [&choices = use.argument](const Json& value) {
    return std::any_of(choices.begin(), choices.end(),
                       [&value](const Json& choice) { return Equal(choice, value); });
  });
}

absl::StatusOr<Check> Const(const KeywordUse& use) {
  return Expect(use.argument.dump(),
                [&only = use.argument](const Json& value) { return Equal(only, value); });
}

struct Relation {
  std::string_view words;
  bool (*holds)(long double value, long double bound);
};
constexpr Relation kAtLeast{"at least ", [](long double a, long double b) { return a >= b; }};
constexpr Relation kAtMost{"at most ", [](long double a, long double b) { return a <= b; }};
constexpr Relation kMoreThan{"more than ", [](long double a, long double b) { return a > b; }};
constexpr Relation kLessThan{"less than ", [](long double a, long double b) { return a < b; }};

template <const Relation& kRelation>
absl::StatusOr<Check> NumberBound(const KeywordUse& use) {
  if (!use.argument.is_number()) return use.Malformed("a number");
  return Expect(Cat(kRelation.words, use.argument.dump()),
                [bound = Exact(use.argument)](const Json& value) {
                  return !value.is_number() || kRelation.holds(Exact(value), bound);
                });
}

struct Measure {
  std::string_view unit;
  Json::value_t applies_to;
  size_t (*of)(const Json& value);
};
constexpr Measure kItems{"item", Json::value_t::array,
                         [](const Json& value) { return value.size(); }};
constexpr Measure kCharacters{"character", Json::value_t::string, [](const Json& value) -> size_t {
                                return std::ranges::count_if(
                                    value.get_ref<const std::string&>(),
                                    [](char byte) { return (byte & 0xC0) != 0x80; });
                              }};

template <const Relation& kRelation, const Measure& kMeasure>
absl::StatusOr<Check> SizeBound(const KeywordUse& use) {
  if (!IsInteger(use.argument) || Exact(use.argument) < 0) return use.Malformed("a count");
  const auto bound = static_cast<uint64_t>(std::min(Exact(use.argument), 0x1p63L));
  return [bound](const Json& value, const Location& where, Mismatches& found) {
    if (value.type() != kMeasure.applies_to) return;
    const size_t size = kMeasure.of(value);
    if (kRelation.holds(size, bound)) return;
    found.Add(where, Cat(kRelation.words, Count(bound, kMeasure.unit)), Cat(size));
  };
}

absl::StatusOr<Check> Required(const KeywordUse& use) {
  const auto names = Strings(use.argument);
  if (!names) return use.Malformed("an array of strings");
  return [required = *names](const Json& value, const Location& where, Mismatches& found) {
    if (!value.is_object()) return;
    for (const std::string& name : required) {
      if (!value.contains(name)) found.Add({&where, name}, "a value (it is required)", "none");
    }
  };
}

absl::StatusOr<Check> Properties(const KeywordUse& use) {
  if (!use.argument.is_object()) return use.Malformed("an object");
  std::map<std::string, Check> checks;
  for (const auto& [name, schema] : use.argument.get_ref<const Json::object_t&>()) {
    ASSIGN_OR_RETURN(checks[name], CompileSchema(schema, {&use.where, name}));
  }
  return [checks = std::move(checks)](const Json& value, const Location& where, Mismatches& found) {
    for (const auto& [name, check] : checks) {
      const auto member = value.find(name);
      if (member != value.end()) check(*member, {&where, name}, found);
    }
  };
}

absl::StatusOr<Check> AdditionalProperties(const KeywordUse& use) {
  std::vector<std::string> listed;  // Sorted, as an object's keys are.
  const auto properties = use.schema.find("properties");
  if (properties != use.schema.end() && properties->is_object()) {
    for (const auto& [name, schema] : properties->get_ref<const Json::object_t&>()) {
      listed.push_back(name);
    }
  }
  ASSIGN_OR_RETURN(Check check, CompileSchema(use.argument, use.where));
  if (use.argument == false) {
    const std::string expected =
        listed.empty() ? "no properties" : Cat("one of ", absl::StrJoin(listed, ", "));
    check = [expected](const Json& /*value*/, const Location& where, Mismatches& found) {
      found.Add(where, expected, "an unknown property");
    };
  }
  return [listed, check](const Json& value, const Location& where, Mismatches& found) {
    if (!value.is_object()) return;
    for (const auto& [name, member] : value.get_ref<const Json::object_t&>()) {
      if (!std::ranges::binary_search(listed, name)) check(member, {&where, name}, found);
    }
  };
}

absl::StatusOr<Check> Items(const KeywordUse& use) {
  ASSIGN_OR_RETURN(Check check, CompileSchema(use.argument, use.where));
  return [check = std::move(check)](const Json& value, const Location& where, Mismatches& found) {
    if (!value.is_array()) return;
    for (size_t i = 0; i < value.size() && !found.full(); ++i) {
      const std::string index = Cat(i);
      check(value[i], {&where, index}, found);
    }
  };
}

constexpr Keyword kKeywords[] = {
    {"$schema", Dialect},
    {"type", Type},
    {"enum", Enum},
    {"const", Const},
    {"minimum", NumberBound<kAtLeast>},
    {"maximum", NumberBound<kAtMost>},
    {"exclusiveMinimum", NumberBound<kMoreThan>},
    {"exclusiveMaximum", NumberBound<kLessThan>},
    {"minLength", SizeBound<kAtLeast, kCharacters>},
    {"maxLength", SizeBound<kAtMost, kCharacters>},
    {"minItems", SizeBound<kAtLeast, kItems>},
    {"maxItems", SizeBound<kAtMost, kItems>},
    {"items", Items},
    {"required", Required},
    {"properties", Properties},
    {"additionalProperties", AdditionalProperties},
    {"$comment", Annotation},
    {"title", Annotation},
    {"description", Annotation},
    {"default", Annotation},
    {"examples", Annotation},
    {"deprecated", Annotation},
    {"readOnly", Annotation},
    {"writeOnly", Annotation},
};

}  // namespace

std::span<const Keyword> Keywords() { return kKeywords; }

}  // namespace transom::schema
