#include "controller/policy/names.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "common/text.h"

namespace transom {
namespace {

constexpr size_t kLongestName = 48;
// Names are made of words; keys hold long runs of random characters.
constexpr size_t kLongestWord = 19;
constexpr size_t kLongestWordWithDigits = 11;

}  // namespace

bool LooksLikeKey(std::string_view text) {
  size_t letters = 0;
  size_t digits = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (letters + digits == 0 && text.starts_with("sk-")) return true;
    const char c = text.front();
    if (absl::ascii_isalpha(c)) {
      ++letters;
    } else if (absl::ascii_isdigit(c)) {
      ++digits;
    } else {
      letters = digits = 0;
    }
    if (letters + digits > (digits > 0 ? kLongestWordWithDigits : kLongestWord)) return true;
  }
  return false;
}

std::string PrintableName(std::string_view name) {
  if (name.size() > kLongestName || LooksLikeKey(name)) return "<not shown>";
  return name.empty() ? R"("")" : OneLine(name);
}

double Similarity(std::string_view one, std::string_view other) {
  // One row of the table of longest common subsequences.
  std::vector<size_t> row(other.size() + 1);
  for (const char c : one) {
    size_t diagonal = 0;
    for (size_t i = 1; i < row.size(); ++i) {
      const bool same = absl::ascii_tolower(c) == absl::ascii_tolower(other[i - 1]);
      diagonal = std::exchange(row[i], same ? diagonal + 1 : std::max(row[i], row[i - 1]));
    }
  }
  const size_t characters = std::max<size_t>(one.size() + other.size(), 1);
  return static_cast<double>(2 * row.back()) / static_cast<double>(characters);
}

}  // namespace transom
