#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"

// Between the schema compiler and its keywords. A new keyword is one function and one row in
// keywords.cc.
namespace transom::schema {

// A place in a JSON document. It is spelt out only when something there is wrong.
struct Location {
  const Location* parent = nullptr;  // Null at the top.
  std::string_view name;

  // As a JSON pointer of bounded length.
  std::string Describe() const;
};

// The first few mismatches of one validation. A keyword that only tries a subschema, as anyOf does,
// gives it a list of its own.
class Mismatches {
 public:
  void Add(const Location& where, std::string_view expected, std::string_view came);

  bool full() const;
  const std::vector<std::string>& messages() const { return messages_; }

 private:
  std::vector<std::string> messages_;
};

// What a keyword or a whole schema compiles to. It may point into the schema's document.
using Check = std::function<void(const nlohmann::json& value, const Location& where, Mismatches&)>;

// One keyword as a schema uses it.
struct KeywordUse {
  const nlohmann::json& argument;
  const nlohmann::json& schema;  // For the keywords beside it.
  const Location& where;

  absl::Status Malformed(std::string_view expected) const;
};

struct Keyword {
  std::string_view name;
  // An annotation compiles to an empty Check.
  absl::StatusOr<Check> (*compile)(const KeywordUse& use);
};

// In the order of evaluation.
std::span<const Keyword> Keywords();

absl::StatusOr<Check> CompileSchema(const nlohmann::json& schema, const Location& where);

// A value for a message, in at most about 100 bytes.
std::string DescribeValue(const nlohmann::json& value);

}  // namespace transom::schema
