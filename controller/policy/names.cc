#include "controller/policy/names.h"

#include <algorithm>
#include <numeric>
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
  if (text.starts_with("sk-") || text.find(" sk-") != std::string_view::npos) return true;
  size_t letters = 0;
  size_t digits = 0;
  for (const char c : text) {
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

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const bool same = absl::ascii_tolower(c) == absl::ascii_tolower(to[i - 1]);
      const size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

}  // namespace transom
