#pragma once

#include <vector>

#include "common/patch/patch.h"
#include "common/patch/patch_reader.h"

namespace transom {

bool StartsEnvelope(std::string_view line);

// `reader` is at a line that StartsEnvelope.
absl::StatusOr<std::vector<FilePatch>> ParseEnvelope(PatchReader& reader);

}  // namespace transom
