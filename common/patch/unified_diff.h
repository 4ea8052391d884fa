#pragma once

#include <vector>

#include "common/patch/patch.h"
#include "common/patch/patch_reader.h"

namespace transom {

// Whether `reader` is at the first line of a file's header.
bool StartsUnifiedDiff(const PatchReader& reader);

// Reads to the end, passing over prose between files but never over a change.
absl::StatusOr<std::vector<FilePatch>> ParseUnifiedDiff(PatchReader& reader);

}  // namespace transom
