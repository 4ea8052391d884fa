#pragma once

#include <string>

#include "common/status.h"
#include "controller/workspace/blobs.h"
#include "transom/store/store.pb.h"

namespace transom {

// Writes a verified change to the real tree, under a lock on it: every file or, after an error,
// none. It never follows a link. Returns false if the tree already had the whole change.
absl::StatusOr<bool> ApplyChange(const std::string& workspace, const store::ChangeSet& change,
                                 const Blobs& blobs);

}  // namespace transom
