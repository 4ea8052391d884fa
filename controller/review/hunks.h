#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/status.h"

// The body of one file's patch.
namespace transom {

struct Hunks {
  std::string text;
  uint64_t added_lines = 0;
  uint64_t removed_lines = 0;
};

// Unified hunks with three lines of context, whatever the bytes are. The versions differ.
absl::StatusOr<Hunks> TextHunks(std::string_view before, std::string_view after);

// Git's "literal" hunk: the whole content, deflated, in base 85.
absl::StatusOr<std::string> BinaryHunk(std::string_view content);

}  // namespace transom
