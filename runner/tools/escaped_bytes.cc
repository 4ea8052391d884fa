#include "runner/tools/escaped_bytes.h"

#include <charconv>
#include <optional>

namespace transom::runner {
namespace {

constexpr size_t kEscapeLength = 4;

std::optional<unsigned char> LeadingEscape(std::string_view text) {
  if (!text.starts_with("\\x") || text.size() < kEscapeLength) return std::nullopt;
  unsigned char byte = 0;
  std::from_chars(text.begin() + 2, text.begin() + kEscapeLength, byte, 16);
  return byte >= 0x80 ? std::optional(byte) : std::nullopt;
}

}  // namespace

void EscapedBytes::Learn(std::string_view old_text) {
  for (; !old_text.empty(); old_text.remove_prefix(1)) {
    if (const auto byte = LeadingEscape(old_text)) seen_.set(*byte);
  }
}

std::string EscapedBytes::Decode(std::string_view text) const {
  std::string bytes;
  while (!text.empty()) {
    const unsigned char byte = LeadingEscape(text).value_or(0);
    bytes += seen_[byte] ? static_cast<char>(byte) : text.front();
    text.remove_prefix(seen_[byte] ? kEscapeLength : 1);
  }
  return bytes;
}

}  // namespace transom::runner
