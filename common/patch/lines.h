#pragma once

#include <string_view>
#include <vector>

namespace transom {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Views of a text. Joined in order, they give it back.
struct Line {
  std::string_view text;
  std::string_view ending;  // "\n", "\r\n", or empty on a last line that has none.
};

// Removes the first line from `text`.
Line TakeLine(std::string_view& text);
std::vector<Line> SplitLines(std::string_view text);

std::string_view TrimEnd(std::string_view text);
std::string_view Trim(std::string_view text);

// Removes `prefix` if `text` starts with it.
bool TakePrefix(std::string_view& text, std::string_view prefix);

}  // namespace transom
