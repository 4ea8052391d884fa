#pragma once

#include <string>

#include "controller/workspace/snapshot.h"

namespace transom {

// A digest of the files that say what a package manager installs, of those that match the policy's
// patterns, and of those that its command names. Blocks.
absl::StatusOr<std::string> DigestLockFiles(const Snapshot& snapshot, const PreparePolicy& policy);

}  // namespace transom
