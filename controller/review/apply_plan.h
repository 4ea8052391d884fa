#pragma once

#include <string>
#include <vector>

#include "common/status.h"
#include "transom/store/store.pb.h"

namespace transom {

// What must happen to a tree as it is now. Files that already have their new version need nothing.
struct ApplyPlan {
  struct Write {
    std::string path;
    store::FileVersion version;
    std::string replaces;  // The file whose owner and permissions it takes over, or empty.
  };
  std::vector<std::string> removals;  // Old files, and folders in the way of a new file.
  std::vector<Write> writes;
};

// Only reads the tree at `root`. Fails with kConflict, naming each path that is neither as the
// snapshot had it nor as the change leaves it.
absl::StatusOr<ApplyPlan> PlanApply(int root, const store::ChangeSet& change);

}  // namespace transom
