#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/patch/patch.h"
#include "common/status.h"

namespace transom::runner {

struct PatchedText {
  std::string content;
  // Sentences, each after a space, about hunks that did not fit exactly.
  std::string notes;
};

// Changes no byte outside the removed and added lines. Added lines end as their neighbours do,
// unless the hunk has the file's endings right. A byte order mark and a missing final newline stay,
// unless a hunk speaks of them. `path` is for errors.
absl::StatusOr<PatchedText> ApplyHunks(std::string_view path, std::string_view content,
                                       std::span<const Hunk> hunks);

}  // namespace transom::runner
