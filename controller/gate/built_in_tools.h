#pragma once

#include <span>
#include <string_view>

#include "common/status.h"
#include "controller/gate/arguments.h"
#include "transom/runner/tools.pb.h"

namespace transom {

struct BuiltInTool {
  // A command may write too, but in a read-only workspace the mount stops it.
  enum class Effect { kRead, kWrite, kExecute };

  std::string_view name;
  Effect effect;
  std::string_view subject;  // The argument that tells a person most about a call.
  std::string_view description;
  std::string_view schema;
  // Applies the path rules and fills in the tool. `call` already holds the policy's limits.
  absl::Status (*encode)(const Arguments& arguments, runner::ToolCall& call);
};

std::span<const BuiltInTool> BuiltInTools();

}  // namespace transom
