#pragma once

#include <string>
#include <vector>

#include "controller/policy/field.h"
#include "controller/policy/policy.h"

// Readers for the keys of [prepare].
namespace transom {

absl::StatusOr<std::string> ReadPrepareCommand(const Field& field);
absl::StatusOr<std::vector<std::string>> ReadDestinations(const Field& field);
absl::StatusOr<std::vector<std::string>> ReadHosts(const Field& field);
absl::StatusOr<std::vector<RegistryCredential>> ReadCredentials(const Field& field);

}  // namespace transom
