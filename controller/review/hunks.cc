#include "controller/review/hunks.h"

#include <git2/diff.h>
#include <zlib.h>

#include <algorithm>
#include <array>

#include "controller/workspace/git_library.h"

namespace transom {
namespace {

constexpr int kContextLines = 3;
// libgit2's time grows faster than the lines, and its memory is about 80 bytes for each.
constexpr uint64_t kMaxComparedLines = 300'000;

int AddHeader(const git_diff_delta* /*delta*/, const git_diff_hunk* hunk, void* payload) {
  static_cast<Hunks*>(payload)->text.append(hunk->header, hunk->header_len);
  return 0;
}

int AddLine(const git_diff_delta* /*delta*/, const git_diff_hunk* /*hunk*/,
            const git_diff_line* line, void* payload) {
  Hunks& hunks = *static_cast<Hunks*>(payload);
  // The other origins carry the "\ No newline at end of file" note, which has no prefix.
  if (line->origin == ' ' || line->origin == '+' || line->origin == '-') hunks.text += line->origin;
  hunks.text.append(line->content, line->content_len);
  hunks.added_lines += line->origin == '+' ? 1 : 0;
  hunks.removed_lines += line->origin == '-' ? 1 : 0;
  return 0;
}

uint64_t CountLines(std::string_view text) {
  return std::ranges::count(text, '\n') + (text.empty() || text.ends_with('\n') ? 0 : 1);
}

void AppendLines(char prefix, std::string_view lines, std::string& text) {
  while (!lines.empty()) {
    const size_t end = std::min(lines.find('\n'), lines.size());
    text += prefix;
    text += lines.substr(0, end);
    text += end == lines.size() ? "\n\\ No newline at end of file\n" : "\n";
    lines.remove_prefix(std::min(end + 1, lines.size()));
  }
}

// The offset of the line that holds the byte before `offset`.
size_t LineStartBefore(std::string_view text, size_t offset) {
  return offset < 2 ? 0 : text.rfind('\n', offset - 2) + 1;
}

size_t LineEndAfter(std::string_view text, size_t offset) {
  return std::min(text.find('\n', offset), text.size() - 1) + 1;
}

// All from the first differing line to the last, in linear time and memory.
Hunks OneHunk(std::string_view before, std::string_view after) {
  size_t head = std::ranges::mismatch(before, after).in1 - before.begin();
  head = head == 0 ? 0 : before.rfind('\n', head - 1) + 1;
  const std::string_view old_rest = before.substr(head);
  const std::string_view new_rest = after.substr(head);
  size_t tail =
      std::mismatch(old_rest.rbegin(), old_rest.rend(), new_rest.rbegin(), new_rest.rend()).first -
      old_rest.rbegin();
  // The shared tail starts after its first newline, so that it is whole lines on both sides.
  if (tail > 0) tail = before.size() - LineEndAfter(before, before.size() - tail);
  size_t start = head;
  size_t end = before.size() - tail;
  for (int line = 0; line < kContextLines; ++line) {
    start = LineStartBefore(before, start);
    if (end < before.size()) end = LineEndAfter(before, end);
  }
  const std::string_view leading = before.substr(start, head - start);
  const std::string_view removed = old_rest.substr(0, old_rest.size() - tail);
  const std::string_view added = new_rest.substr(0, new_rest.size() - tail);
  const std::string_view trailing = before.substr(0, end).substr(before.size() - tail);

  Hunks hunks{.added_lines = CountLines(added), .removed_lines = CountLines(removed)};
  const uint64_t skipped = CountLines(before.substr(0, start));
  const auto range = [&](uint64_t changed) {
    const uint64_t count = CountLines(leading) + changed + CountLines(trailing);
    return Cat(skipped + (count == 0 ? 0 : 1), ",", count);
  };
  hunks.text = Cat("@@ -", range(hunks.removed_lines), " +", range(hunks.added_lines), " @@\n");
  AppendLines(' ', leading, hunks.text);
  AppendLines('-', removed, hunks.text);
  AppendLines('+', added, hunks.text);
  AppendLines(' ', trailing, hunks.text);
  return hunks;
}

// A letter for the number of bytes, then five digits for every four of them.
void AppendBase85Line(std::string_view bytes, std::string& text) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
  text += kDigits[9 + bytes.size()];
  for (size_t start = 0; start < bytes.size(); start += 4) {
    uint32_t group = 0;
    for (size_t i = start; i < start + 4; ++i) {
      group = (group << 8) | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    }
    std::array<char, 5> digits{};
    for (size_t i = digits.size(); i-- > 0; group /= 85) digits[i] = kDigits[group % 85];
    text.append(digits.data(), digits.size());
  }
  text += '\n';
}

}  // namespace

absl::StatusOr<Hunks> TextHunks(std::string_view before, std::string_view after) {
  if (CountLines(before) + CountLines(after) > kMaxComparedLines) return OneHunk(before, after);
  StartGitLibrary();
  git_diff_options options;
  git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
  options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
  Hunks hunks;
  if (git_diff_buffers(before.data(), before.size(), "a", after.data(), after.size(), "b", &options,
                       nullptr, nullptr, AddHeader, AddLine, &hunks) != 0) {
    return absl::InternalError("cannot compare two versions of a file");
  }
  return hunks;
}

absl::StatusOr<std::string> BinaryHunk(std::string_view content) {
  constexpr size_t kBytesPerLine = 52;
  uLongf size = compressBound(content.size());
  std::string deflated(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(deflated.data()), &size,
                reinterpret_cast<const Bytef*>(content.data()), content.size(),
                Z_BEST_SPEED) != Z_OK) {
    return absl::InternalError("cannot compress a file");
  }
  deflated.resize(size);
  std::string text = Cat("literal ", content.size(), "\n");
  for (size_t start = 0; start < deflated.size(); start += kBytesPerLine) {
    AppendBase85Line(std::string_view(deflated).substr(start, kBytesPerLine), text);
  }
  text += '\n';
  return text;
}

}  // namespace transom
