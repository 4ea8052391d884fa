#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/patch/lines.h"
#include "common/patch/patch.h"

namespace transom {

// A place in a patch's lines, for the parsers of both formats. The patch must outlive it.
class PatchReader {
 public:
  explicit PatchReader(std::string_view patch);

  bool AtEnd(size_t ahead = 0) const { return next_ + ahead >= lines_.size(); }

  // Without its ending; empty past the end.
  std::string_view Peek(size_t ahead = 0) const;
  void Skip() { ++next_; }

  // Consumes a line that starts with `prefix`, and gives the rest of it.
  std::optional<std::string_view> Take(std::string_view prefix);

  // Consumes one line of a hunk's body into `hunk`, if that is what comes next. An empty line is
  // context that lost its space, unless only empty lines follow in the body.
  bool TakeHunkLine(Hunk& hunk);

  // Names and quotes the current line.
  absl::Status Fault(std::string_view advice) const;

 private:
  std::vector<Line> lines_;
  size_t next_ = 0;
  size_t blank_lines_ = 0;  // Read by TakeHunkLine, and not yet in a hunk.
  size_t blank_lines_end_ = 0;
  bool converted_to_crlf_ = false;
};

inline constexpr std::string_view kHunkLineAdvice =
    "Start every line of a hunk with a space (unchanged), '-' (removed) or '+' (added).";

// What an "@@ -1,2 +1,3 @@" line claims.
struct HunkRange {
  size_t position = 0;
  size_t old_count = 0;
  size_t new_count = 0;
};
std::optional<HunkRange> ParseHunkRange(std::string_view line);

// Makes added lines of a new file's empty ones. False if it has other lines that are not added.
bool MakeAllAdded(Hunk& hunk);

}  // namespace transom
