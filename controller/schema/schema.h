#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string_view>
#include <utility>

#include "common/status.h"

namespace transom {

// A compiled JSON Schema (2020-12). Immutable, cheap to copy and safe to share between threads.
class Schema {
 public:
  // Fails with InvalidArgument on a malformed schema, and on any keyword that keywords.cc does not
  // list: ignoring one would let through what the author meant to refuse.
  static absl::StatusOr<Schema> Compile(std::string_view text);

  // Fails with InvalidArgument. The message is bounded, and gives the first few mismatches: each
  // one's JSON pointer, what was expected and what came. `value` is from ParseStrictJson.
  absl::Status Validate(const nlohmann::json& value) const;

 private:
  struct Compiled;
  explicit Schema(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace transom
