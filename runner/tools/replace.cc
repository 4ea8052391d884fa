#include "runner/tools/replace.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/patch/lines.h"
#include "common/status.h"

namespace transom::runner {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxLinesNamed = 20;

std::string WithPlainNewlines(std::string_view text) {
  return absl::StrReplaceAll(ToAbsl(text), {{"\r\n", "\n"}});
}

// Unlike string_view::find, memmem stays linear on repetitive text.
size_t FindBytes(std::string_view haystack, std::string_view needle, size_t from) {
  haystack.remove_prefix(from);
  const void* found = memmem(haystack.data(), haystack.size(), needle.data(), needle.size());
  return found == nullptr ? kNone : from + (static_cast<const char*>(found) - haystack.data());
}

// Turns rising offsets in WithPlainNewlines(content) into offsets in `content`.
void RestoreOffsets(std::string_view content, std::vector<size_t>& offsets) {
  size_t returns = 0;
  size_t next = content.find("\r\n");
  for (size_t& offset : offsets) {
    for (; next < offset + returns; next = content.find("\r\n", next + 2)) ++returns;
    offset += returns;
  }
}

// Like SplitLines, but always with a last line that has no ending, though it may be empty.
std::vector<Line> SplitFragment(std::string_view text) {
  std::vector<Line> lines = SplitLines(text);
  if (lines.empty() || !lines.back().ending.empty()) lines.emplace_back();
  return lines;
}

// `last_ending` is that of the file's line on which the old text stops.
void AppendWithOldEndings(std::string_view old_text, const std::vector<Line>& new_lines,
                          std::string_view last_ending, std::string& out) {
  std::vector<Line> old_lines = SplitFragment(old_text);
  if (old_lines.size() > 1 && old_lines.back().text.empty()) {
    last_ending = old_lines[old_lines.size() - 2].ending;
  }
  old_lines.back().ending = last_ending;
  // Lines that the edit leaves alone at the end are paired from there, the others from the start.
  const auto same_text = [](const Line& left, const Line& right) {
    return left.text == right.text;
  };
  const size_t first_kept =
      new_lines.rend() - std::mismatch(new_lines.rbegin(), new_lines.rend(), old_lines.rbegin(),
                                       old_lines.rend(), same_text)
                             .first;
  for (size_t i = 0; i < new_lines.size(); ++i) {
    const size_t partner = i >= first_kept ? old_lines.size() - (new_lines.size() - i)
                                           : std::min(i, old_lines.size() - 1);
    out += new_lines[i].text;
    out += new_lines[i].ending == "\n" ? old_lines[partner].ending : new_lines[i].ending;
  }
}

}  // namespace

Occurrences::Occurrences(std::string_view content, std::string_view text) : content_(content) {
  if (text.find('\r') != kNone) {
    Find(content, text);
    spelled_out_ = count() > 0;
    if (spelled_out_) return;
    ignored_returns_ = true;
  }
  Find(WithPlainNewlines(content), WithPlainNewlines(text));
  RestoreOffsets(content, starts_);
  RestoreOffsets(content, ends_);
}

void Occurrences::Find(std::string_view haystack, std::string_view needle) {
  for (size_t start = FindBytes(haystack, needle, 0); start != kNone;
       start = FindBytes(haystack, needle, ends_.back())) {
    starts_.push_back(start);
    ends_.push_back(start + needle.size());
  }
  overlapped_ = count() == 1 && FindBytes(haystack, needle, starts_.front() + 1) != kNone;
}

std::string Occurrences::DescribeLines() const {
  std::vector<size_t> lines;
  size_t line = 1;
  size_t counted = 0;
  for (const size_t start : starts_) {
    line += std::ranges::count(content_.substr(counted, start - counted), '\n');
    counted = start;
    if (!lines.empty() && lines.back() == line) continue;
    if (lines.size() == kMaxLinesNamed) {
      return Cat("lines ", absl::StrJoin(lines, ", "), " and more");
    }
    lines.push_back(line);
  }
  return Cat(lines.size() == 1 ? "line " : "lines ", absl::StrJoin(lines, ", "));
}

std::string Occurrences::ReplaceWith(std::string_view replacement, size_t max_bytes) const {
  const std::string text =
      ignored_returns_ ? WithPlainNewlines(replacement) : std::string(replacement);
  const std::vector<Line> new_lines = SplitFragment(text);
  const size_t last_newline = content_.rfind('\n');
  size_t newline = content_.find('\n');
  std::string result;
  size_t copied = 0;
  for (size_t i = 0; i < count() && result.size() <= max_bytes; ++i) {
    result += content_.substr(copied, starts_[i] - copied);
    copied = ends_[i];
    if (spelled_out_ || new_lines.size() == 1 || last_newline == kNone) {
      result += text;
      continue;
    }
    if (newline < copied) newline = content_.find('\n', std::min(copied, last_newline));
    const bool is_crlf = newline > 0 && content_[newline - 1] == '\r';
    AppendWithOldEndings(content_.substr(starts_[i], copied - starts_[i]), new_lines,
                         is_crlf ? "\r\n" : "\n", result);
  }
  result += content_.substr(copied);
  return result;
}

}  // namespace transom::runner
