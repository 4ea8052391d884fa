#pragma once

#include <string>
#include <vector>

#include "controller/workspace/snapshot.h"

namespace transom {

// A digest of the files that say what a package manager installs, and of those that match the
// gitignore patterns `more`. Blocks.
absl::StatusOr<std::string> DigestLockFiles(const Snapshot& snapshot,
                                            const std::vector<std::string>& more);

}  // namespace transom
