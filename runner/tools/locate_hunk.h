#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/patch/lines.h"
#include "common/patch/patch.h"

namespace transom::runner {

struct HunkPlace {
  size_t start = 0;       // An index into the file's lines.
  bool is_loose = false;  // Whitespace or punctuation had to be overlooked.
  bool is_guess = false;  // It fits elsewhere too, and nothing in it said where.
};

// The lines that a hunk expects to find. They are views of it.
std::vector<Line> OldLines(const Hunk& hunk);

// Finds a hunk by its old lines, whatever their endings: at the end if it is tied there, else
// nearest to `expected`, else first after `cursor` and its anchors, else in the only place it fits.
std::optional<HunkPlace> LocateHunk(std::span<const Line> file, const Hunk& hunk, size_t cursor,
                                    std::optional<size_t> expected);

}  // namespace transom::runner
