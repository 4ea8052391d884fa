#pragma once

#include <span>
#include <string_view>

#include "common/status.h"
#include "controller/policy/field.h"
#include "controller/policy/policy.h"

namespace transom {

struct PolicyKey {
  std::string_view table;  // Empty at the top level.
  std::string_view name;
  std::string_view example;  // A value that is accepted. Empty if none is.
  absl::Status (*read)(const Field& field, Policy& policy);
};

// Every key that a policy may hold, and those that are known only to be refused.
std::span<const PolicyKey> PolicyKeys();

}  // namespace transom
