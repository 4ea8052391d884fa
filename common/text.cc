#include "common/text.h"

#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "common/code_point.h"
#include "common/invisible_text.h"
#include "common/status.h"

namespace transom {
namespace {

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// The length that a first byte announces, or 0 if no character starts with it.
size_t AnnouncedLength(unsigned char lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

// Controls and direction marks act on a terminal wherever they stand.
bool MustNotPrint(uint32_t code, std::string_view text, size_t at) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x61C || code == 0x200E ||
         code == 0x200F || !InvisibleKindAt(text, at).empty();
}

std::string EscapeOf(uint32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (code > 0xFFFF) return absl::StrFormat("\\U%08x", code);
  return code < 0x80 ? absl::StrFormat("\\x%02x", code) : absl::StrFormat("\\u%04x", code);
}

// `needs_escape` takes a code point and its offset.
template <typename Predicate>
std::string Escape(std::string_view bytes, Predicate needs_escape) {
  const size_t size = bytes.size();
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = Utf8CharacterLength(bytes);
    if (length == 0) {
      absl::StrAppendFormat(&text, "\\x%02x", static_cast<unsigned char>(bytes.front()));
      bytes.remove_prefix(1);
      continue;
    }
    const std::string_view character = bytes.substr(0, length);
    if (const uint32_t code = CodePoint(character); needs_escape(code, size - bytes.size())) {
      text += EscapeOf(code);
    } else {
      text += character;
    }
    bytes.remove_prefix(length);
  }
  return text;
}

}  // namespace

size_t Utf8CharacterLength(std::string_view text) {
  if (text.empty()) return 0;
  const size_t length = AnnouncedLength(text.front());
  if (length <= 1) return length;
  if (length > text.size()) return 0;
  for (size_t i = 1; i < length; ++i) {
    if (!IsContinuation(text[i])) return 0;
  }
  const uint32_t code = CodePoint(text.substr(0, length));
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

bool IsValidUtf8(std::string_view text) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  while (!text.empty()) {
    uint64_t word = kHighBits;
    if (text.size() >= sizeof word) std::memcpy(&word, text.data(), sizeof word);
    if ((word & kHighBits) == 0) {
      text.remove_prefix(sizeof word);
      continue;
    }
    const size_t length =
        static_cast<unsigned char>(text[0]) < 0x80 ? 1 : Utf8CharacterLength(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string ToValidUtf8(std::string_view bytes) {
  if (bytes.find('\0') == std::string_view::npos && IsValidUtf8(bytes)) return std::string(bytes);
  return Escape(bytes, [](uint32_t code, size_t /*at*/) { return code == 0; });
}

std::string_view Utf8Prefix(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  text = text.substr(0, max_bytes);
  text.remove_suffix(IncompleteUtf8Tail(text));
  return text;
}

std::string_view Utf8Suffix(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  text.remove_prefix(text.size() - max_bytes);
  for (int i = 0; i < 3 && !text.empty() && IsContinuation(text.front()); ++i) {
    text.remove_prefix(1);
  }
  return text;
}

size_t IncompleteUtf8Tail(std::string_view text) {
  for (size_t length = 1; length <= 3 && length <= text.size(); ++length) {
    const char byte = text[text.size() - length];
    if (!IsContinuation(byte)) return AnnouncedLength(byte) > length ? length : 0;
  }
  return 0;
}

std::string TerminalSafe(std::string_view bytes) {
  return Escape(bytes, [bytes](uint32_t code, size_t at) {
    return code != '\n' && code != '\t' && MustNotPrint(code, bytes, at);
  });
}

std::string OneLine(std::string_view bytes, size_t max_bytes) {
  const std::string_view kept = Utf8Prefix(bytes, max_bytes);
  return Cat(
      Escape(kept, [kept](uint32_t code, size_t at) { return MustNotPrint(code, kept, at); }),
      kept.size() < bytes.size() ? "..." : "");
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return Count(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  std::string number = absl::StrFormat("%.1f", value);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return Cat(number, " ", kUnits[unit]);
}

std::string Count(uint64_t number, std::string_view noun) {
  return Cat(number, " ", noun, number == 1 ? "" : "s");
}

}  // namespace transom
