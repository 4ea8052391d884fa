#include "common/patch/patch_reader.h"

#include <algorithm>
#include <charconv>

#include "common/text.h"

namespace transom {
namespace {

bool TakeNumber(std::string_view& text, size_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  text.remove_prefix(end - text.begin());
  return error == std::errc();
}

bool TakeRange(std::string_view& text, size_t& start, size_t& count) {
  count = 1;
  return TakeNumber(text, start) && (!TakePrefix(text, ",") || TakeNumber(text, count));
}

void MarkNoNewline(Hunk& hunk) {
  HunkLine& line = hunk.lines.back();
  if (line.ending == "\r\n") line.text += '\r';
  line.ending.clear();
  hunk.at_end = true;
}

}  // namespace

PatchReader::PatchReader(std::string_view patch) {
  TakePrefix(patch, kByteOrderMark);
  lines_ = SplitLines(patch);
  // A diff of a CRLF file still has plain newlines after its headers.
  converted_to_crlf_ =
      std::ranges::none_of(lines_, [](const Line& line) { return line.ending == "\n"; });
}

std::string_view PatchReader::Peek(size_t ahead) const {
  return AtEnd(ahead) ? std::string_view() : lines_[next_ + ahead].text;
}

std::optional<std::string_view> PatchReader::Take(std::string_view prefix) {
  std::string_view rest = Peek();
  if (!TakePrefix(rest, prefix)) return std::nullopt;
  Skip();
  return rest;
}

bool PatchReader::TakeHunkLine(Hunk& hunk) {
  if (AtEnd()) return false;
  if (blank_lines_end_ != next_) blank_lines_ = 0;
  const Line& line = lines_[next_];
  if (line.text.empty()) {
    ++blank_lines_;
    blank_lines_end_ = ++next_;
    return true;
  }
  if (line.text.starts_with("\\ ") && !hunk.lines.empty()) {
    MarkNoNewline(hunk);
    Skip();
    return true;
  }
  const size_t kind = std::string_view(" -+").find(line.text.front());
  if (kind == std::string_view::npos) return false;
  for (size_t i = next_ - blank_lines_; i <= next_; ++i) {
    const bool crlf = lines_[i].ending == "\r\n" && !converted_to_crlf_;
    hunk.lines.push_back({.ending = crlf ? "\r\n" : "\n"});
  }
  hunk.lines.back().kind = static_cast<HunkLine::Kind>(kind);
  hunk.lines.back().text = line.text.substr(1);
  Skip();
  return true;
}

absl::Status PatchReader::Fault(std::string_view advice) const {
  const std::string place = AtEnd() ? "The patch ends too early"
                                    : Cat("Cannot read line ", next_ + 1, " of the patch, \"",
                                          OneLine(Peek(), 120), "\"");
  return absl::InvalidArgumentError(Cat(place, ". ", advice));
}

std::optional<HunkRange> ParseHunkRange(std::string_view line) {
  HunkRange range;
  size_t new_start = 0;
  if (!TakePrefix(line, "@@ -") || !TakeRange(line, range.position, range.old_count) ||
      !TakePrefix(line, " +") || !TakeRange(line, new_start, range.new_count)) {
    return std::nullopt;
  }
  // An empty range names the line before it.
  if (range.old_count > 0 && range.position > 0) --range.position;
  return range;
}

bool MakeAllAdded(Hunk& hunk) {
  for (HunkLine& line : hunk.lines) {
    if (line.kind == HunkLine::Kind::kContext && line.text.empty()) {
      line.kind = HunkLine::Kind::kAdded;
    }
    if (line.kind != HunkLine::Kind::kAdded) return false;
  }
  return true;
}

}  // namespace transom
