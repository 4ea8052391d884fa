#pragma once

#include "common/status.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// Reports every difference between the job's two trees, as changed or as left out. It looks only in
// folders that the upper layer touches, and it reads both trees through the kernel's own merged
// views, so whiteouts, opaque folders and redirects need no decoding here.
absl::Status ExportChanges(int link, const ExportJob& job);

}  // namespace transom::runner
