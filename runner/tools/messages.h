#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/status.h"

// Wording that several tools share.
namespace transom::runner {

// A failed call. The text gives the cause and then what to do next.
template <typename... Pieces>
absl::Status Refusal(const Pieces&... pieces) {
  return absl::FailedPreconditionError(Cat(pieces...));
}

// "Cannot <verb> <path>: <cause>. <advice>"
absl::Status FileFailure(std::string_view verb, std::string_view path, int error_number);

absl::Status TooLargeToEdit(std::string_view path, size_t max_bytes);

// A path on one line; "." for the workspace itself.
std::string Shown(std::string_view path);

// Valid UTF-8 of about `max_bytes` at most, ending in a count of what was cut.
std::string CutLine(std::string_view line, size_t max_bytes);

// The number, a tab and the line.
std::string NumberedLine(uint64_t number, std::string_view line, size_t max_bytes);

// Gathers whole lines, and keeps room within an output limit for a closing note.
class Page {
 public:
  Page(size_t output_limit, uint64_t max_lines);

  // False, from then on, once a line does not fit. The first is cut to fit.
  bool Add(std::string_view line);

  bool full() const { return full_; }
  uint64_t lines() const { return lines_; }
  size_t room() const { return room_; }

  // The lines, then any note in brackets.
  std::string Finish(std::string_view note) const;

 private:
  size_t room_;
  uint64_t max_lines_;
  uint64_t lines_ = 0;
  bool full_ = false;
  std::string text_;
};

}  // namespace transom::runner
