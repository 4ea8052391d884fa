#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "common/status.h"

namespace transom {

// A call's arguments after they matched the tool's schema, and the rules that a schema cannot
// state. Null reads as absent, and absent text as empty. Errors are denials, worded for the model.
class Arguments {
 public:
  // Both must outlive this object.
  Arguments(const nlohmann::json& object, std::string_view workspace)
      : object_(&object), workspace_(workspace) {}

  std::string Text(std::string_view name) const;
  bool Flag(std::string_view name) const;
  std::optional<double> Number(std::string_view name) const;

  absl::StatusOr<std::string> TextWithoutNul(std::string_view name) const;

  // Normalised and relative to the workspace. Links are left to the runner, which sees them.
  absl::StatusOr<std::string> InWorkspace(std::string_view path) const;

 private:
  const nlohmann::json* object_;
  std::string_view workspace_;
};

}  // namespace transom
