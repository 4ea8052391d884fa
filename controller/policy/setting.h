#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"

namespace transom {

// One value of a TOML file, with its line. It keeps the TOML library out of every other file.
struct Setting {
  enum class Kind { kTable, kList, kText, kInteger, kFloat, kBoolean, kDate };

  Kind kind = Kind::kTable;
  std::string name;  // Its key, if it is in a table.
  size_t line = 0;
  std::string text;
  int64_t integer = 0;
  double number = 0;  // Of an integer too.
  bool boolean = false;
  std::vector<Setting> children;  // In the order of their lines.
};

// Takes the bytes of `file` as an editor saved them. An error repeats no value from them.
absl::StatusOr<Setting> ParseToml(std::string_view bytes, std::string_view file);

// kBadPolicy, as "<file>:<line>: <message>".
absl::Status PolicyError(std::string_view file, size_t line, std::string_view message);

}  // namespace transom
