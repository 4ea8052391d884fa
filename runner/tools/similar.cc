#include "runner/tools/similar.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "common/paths.h"
#include "common/text.h"
#include "runner/tools/messages.h"
#include "runner/tools/walk.h"

namespace transom::runner {
namespace {

constexpr size_t kMaxFilesCompared = 20'000;
constexpr size_t kMaxSuggestions = 3;
constexpr size_t kMaxLinesShown = 12;
constexpr size_t kMaxBytesCompared = 300;
constexpr size_t kMaxVotesPerLine = 8;
constexpr double kMinLikeness = 0.5;

// The pairs of neighbouring bytes in a text, hashed, with case ignored.
using Pairs = std::bitset<2048>;

Pairs PairsOf(std::string_view text) {
  Pairs pairs;
  size_t previous = 0;
  for (const char byte : text.substr(0, kMaxBytesCompared)) {
    const size_t current = static_cast<unsigned char>(absl::ascii_tolower(byte));
    pairs.set(((previous * 97) + current) % pairs.size());
    previous = current;
  }
  return pairs;
}

// From 0 to 1.
double Likeness(const Pairs& left, const Pairs& right) {
  const size_t total = std::max<size_t>(left.count() + right.count(), 1);
  return 2 * static_cast<double>((left & right).count()) / static_cast<double>(total);
}

bool HasLineNumber(const Line& line) {
  std::string_view text = line.text;
  while (TakePrefix(text, " ")) {
  }
  const size_t digits = text.find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos) return false;
  text.remove_prefix(digits);
  return text.find_first_of("\t:|") == 0 || text.starts_with("→");
}

void AppendWithoutSpace(std::string_view text, std::string& out) {
  for (const char byte : text) {
    if (!absl::ascii_isspace(byte)) out += byte;
  }
}

std::optional<size_t> FindIgnoringSpace(std::span<const Line> file, std::span<const Line> wanted) {
  std::string needle;
  for (const Line& line : wanted) AppendWithoutSpace(line.text, needle);
  std::string haystack;
  std::vector<size_t> ends;
  for (const Line& line : file) {
    AppendWithoutSpace(line.text, haystack);
    ends.push_back(haystack.size());
  }
  const size_t found = haystack.find(needle);
  if (needle.empty() || found == std::string::npos) return std::nullopt;
  return std::ranges::upper_bound(ends, found) - ends.begin();
}

// Each line that both texts have votes, by its length, for where `wanted` would start.
std::optional<size_t> FindBySharedLines(std::span<const Line> file, std::span<const Line> wanted) {
  std::unordered_map<std::string_view, std::vector<size_t>> places;
  for (size_t i = 0; i < wanted.size(); ++i) {
    std::vector<size_t>& same = places[Trim(wanted[i].text)];
    if (same.size() < kMaxVotesPerLine) same.push_back(i);
  }
  std::map<size_t, size_t> votes;
  for (size_t i = 0; i < file.size(); ++i) {
    const auto found = places.find(Trim(file[i].text));
    if (found == places.end() || found->first.size() < 3) continue;
    for (const size_t place : found->second) votes[i - std::min(i, place)] += found->first.size();
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

std::optional<size_t> FindByLongestLine(std::span<const Line> file, std::span<const Line> wanted) {
  const auto longest =
      std::ranges::max_element(wanted, {}, [](const Line& line) { return Trim(line.text).size(); });
  const size_t place = longest - wanted.begin();
  const Pairs pairs = PairsOf(Trim(longest->text));
  std::optional<size_t> best;
  double best_likeness = kMinLikeness;
  for (size_t i = 0; i < file.size(); ++i) {
    const double likeness = Likeness(pairs, PairsOf(Trim(file[i].text)));
    if (likeness <= best_likeness) continue;
    best_likeness = likeness;
    best = i - std::min(i, place);
  }
  return best;
}

// A long text is shown from just before its first difference.
std::string Excerpt(std::span<const Line> file, size_t start, std::span<const Line> wanted) {
  const size_t end = std::min(file.size(), start + wanted.size());
  size_t first = start;
  while (first + kMaxLinesShown < end && file[first].text == wanted[first - start].text) ++first;
  if (first > start) --first;
  std::string text;
  for (size_t i = first; i < std::min(end, first + kMaxLinesShown + 1); ++i) {
    text += Cat("\n", NumberedLine(i + 1, file[i].text, kMaxBytesCompared));
  }
  return text;
}

}  // namespace

std::vector<std::string> SimilarPaths(int root, std::string_view path) {
  const Pairs name_pairs = PairsOf(NameOf(path));
  const Pairs path_pairs = PairsOf(path);
  std::set<std::pair<double, std::string>> ranked;
  const auto consider = [&](std::string_view candidate) {
    const double likeness = Likeness(name_pairs, PairsOf(NameOf(candidate)));
    if (likeness < kMinLikeness || candidate == path) return;
    ranked.emplace(-likeness - (Likeness(path_pairs, PairsOf(candidate)) / 2), candidate);
    if (ranked.size() > kMaxSuggestions) ranked.erase(std::prev(ranked.end()));
  };
  // The named folder goes first, since a walk of a large tree may stop short of it.
  for (std::string folder(ParentOf(path));; folder.clear()) {
    size_t compared = 0;
    Walk(root, folder, FileFilter(), [&](const std::string& file, mode_t /*mode*/) {
      consider(file);
      consider(ParentOf(file));
      return ++compared < kMaxFilesCompared;
    });
    if (folder.empty()) break;
  }
  std::vector<std::string> paths;
  paths.reserve(ranked.size());
  for (const auto& [rank, candidate] : ranked) paths.push_back(candidate);
  return paths;
}

std::string ExplainMismatch(std::span<const Line> file, std::span<const Line> wanted) {
  if (file.empty()) return "The file is empty.";
  if (file.front().text.starts_with("\xFF\xFE") || file.front().text.starts_with("\xFE\xFF")) {
    return "The file is UTF-16. Change it with run_command (iconv).";
  }
  if (const auto start = FindIgnoringSpace(file, wanted)) {
    return Cat(
        "These lines differ only in whitespace (tabs, spaces or line breaks). Copy them "
        "exactly:",
        Excerpt(file, *start, wanted));
  }
  // The first line is often copied from after its number.
  if (std::ranges::all_of(wanted.subspan(wanted.size() > 1 ? 1 : 0), HasLineNumber)) {
    return "Its lines start with line numbers, which are not part of the file. Leave out each "
           "number and the tab after it.";
  }
  auto start = FindBySharedLines(file, wanted);
  if (!start) start = FindByLongestLine(file, wanted);
  if (!start) return "Nothing like it is there. Use read_file to see the file as it is now.";
  return Cat("The nearest text is:", Excerpt(file, *start, wanted));
}

}  // namespace transom::runner
