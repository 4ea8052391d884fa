#include "common/screen_filter.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"

// The sequences are those of ECMA-48, and xterm's private modes.
namespace transom {
namespace {

constexpr char kEscapeByte = '\x1b';
constexpr size_t kMaxSequenceBytes = 128;

// Cursor keys, wrapping, the cursor, the second screen, the mouse, focus, pasting and batched
// drawing.
constexpr int kScreenModes[] = {1,    7,    12,   25,   47,   1000, 1002,
                                1003, 1004, 1006, 1047, 1049, 2004, 2026};

bool StartsSet(int mode) { return mode == 7 || mode == 25; }
bool IsOneOf(char byte, std::string_view bytes) { return bytes.find(byte) != std::string::npos; }

}  // namespace

bool ScreenFilter::AllowsControlSequence(char last) {
  if (sequence_.size() > kMaxSequenceBytes) return false;
  if (sequence_.starts_with('?') && IsOneOf(last, "hl")) {
    std::vector<int> modes;
    for (const absl::string_view word : absl::StrSplit(ToAbsl(sequence_).substr(1), ';')) {
      int& mode = modes.emplace_back();
      const bool is_number = word.find_first_not_of("0123456789") == absl::string_view::npos;
      if (!is_number || !absl::SimpleAtoi(word, &mode)) return false;
      if (std::ranges::count(kScreenModes, mode) == 0) return false;
    }
    for (const int mode : modes) {
      if ((last == 'h') == StartsSet(mode)) {
        changed_modes_.erase(mode);
      } else {
        changed_modes_.insert(mode);
      }
    }
    return true;
  }
  if (sequence_.find_first_not_of("0123456789;:") != std::string::npos) return false;
  // These two ask where the cursor is and what the terminal is. The answers are only numbers.
  if (last == 'n') return sequence_ == "6";
  if (last == 'c') return sequence_.empty() || sequence_ == "0";
  // 3 would erase what has scrolled away.
  if (last == 'J') return sequence_.find('3') == std::string::npos;
  return IsOneOf(last, "@ABCDEFGHIKLMPSTXZ`abdefmrsu");
}

void ScreenFilter::EndEscape(char last, std::string& safe) {
  state_ = State::kText;
  if (!sequence_.empty()) {
    // The usual letters, and those for drawing lines.
    if (sequence_ == "(" && IsOneOf(last, "B0")) safe += Cat("\x1b(", std::string(1, last));
  } else if (last == '[') {
    state_ = State::kControlSequence;
  } else if (IsOneOf(last, "]PX^_k")) {
    state_ = State::kString;
  } else if (IsOneOf(last, "78DEM=>")) {
    safe.append({kEscapeByte, last});
  }
}

void ScreenFilter::FlushText(size_t held_bytes, std::string& safe) {
  const size_t size = text_.size() - held_bytes;
  // A joiner stays, or the emoji that it joins would take more columns than the program counted.
  constexpr char kJoiner[] = "\u200d";
  const auto add_safely = [](std::string* all, absl::string_view part) {
    *all += TerminalSafe(FromAbsl(part));
  };
  safe +=
      absl::StrJoin(absl::StrSplit(ToAbsl(text_).substr(0, size), kJoiner), kJoiner, add_safely);
  text_.erase(0, size);
}

void ScreenFilter::Take(char byte, std::string& safe) {
  const auto code = static_cast<unsigned char>(byte);
  if (byte == kEscapeByte) {
    FlushText(0, safe);
    sequence_.clear();
    state_ = State::kEscape;
  } else if (state_ == State::kString) {
    // A line ends one too, so that a stray introducer does not blank the screen for good.
    if (IsOneOf(byte, "\a\n")) state_ = State::kText;
  } else if (code < 0x20 || code == 0x7f) {
    FlushText(0, safe);
    if (IsOneOf(byte, "\a\b\t\n\r")) safe += byte;
  } else if (state_ == State::kText) {
    text_ += byte;
  } else if (code < (state_ == State::kEscape ? 0x30 : 0x40)) {
    if (sequence_.size() <= kMaxSequenceBytes) sequence_ += byte;
  } else if (state_ == State::kEscape) {
    EndEscape(byte, safe);
  } else {
    if (AllowsControlSequence(byte)) safe += Cat("\x1b[", sequence_, std::string(1, byte));
    state_ = State::kText;
  }
}

std::string ScreenFilter::Pass(std::string_view bytes) {
  std::string safe;
  for (const char byte : bytes) Take(byte, safe);
  FlushText(IncompleteUtf8Tail(text_), safe);
  return safe;
}

std::string ScreenFilter::Undoing() const {
  std::string undoing;
  for (const int mode : changed_modes_) undoing += Cat("\x1b[?", mode, StartsSet(mode) ? "h" : "l");
  // The scrolling region, with the cursor kept; then the colours, the letters and the keypad.
  return undoing +
         "\x1b"
         "7\x1b[r\x1b"
         "8\x1b[0m\x1b(B\x1b>";
}

}  // namespace transom
