#include "common/patch/lines.h"

#include "absl/strings/ascii.h"
#include "common/status.h"

namespace transom {

Line TakeLine(std::string_view& text) {
  const size_t newline = text.find('\n');
  if (newline == std::string_view::npos) return {.text = std::exchange(text, {})};
  const size_t end = newline > 0 && text[newline - 1] == '\r' ? newline - 1 : newline;
  const Line line{.text = text.substr(0, end), .ending = text.substr(end, newline + 1 - end)};
  text.remove_prefix(newline + 1);
  return line;
}

std::vector<Line> SplitLines(std::string_view text) {
  std::vector<Line> lines;
  while (!text.empty()) lines.push_back(TakeLine(text));
  return lines;
}

std::string_view TrimEnd(std::string_view text) {
  return FromAbsl(absl::StripTrailingAsciiWhitespace(ToAbsl(text)));
}

std::string_view Trim(std::string_view text) {
  return FromAbsl(absl::StripAsciiWhitespace(ToAbsl(text)));
}

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace transom
