#include "runner/tools/locate_hunk.h"

#include <algorithm>
#include <array>

#include "common/text.h"

namespace transom::runner {
namespace {

// Models swap typographic dashes, quotes and spaces for plain ones.
std::string FoldPunctuation(std::string_view text) {
  constexpr auto kFolds = std::to_array<std::pair<std::string_view, char>>({
      {"\u2010\u2011\u2012\u2013\u2014\u2015\u2212", '-'},
      {"\u2018\u2019\u201A\u201B", '\''},
      {"\u201C\u201D\u201E\u201F", '"'},
      {"\u00A0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000", ' '},
  });
  std::string folded;
  while (!text.empty()) {
    const std::string_view character =
        text.substr(0, std::max<size_t>(Utf8CharacterLength(text), 1));
    text.remove_prefix(character.size());
    const auto* fold = std::ranges::find_if(kFolds, [character](const auto& row) {
      return character.size() > 1 && row.first.find(character) != std::string_view::npos;
    });
    folded += fold == kFolds.end() ? character : std::string_view(&fold->second, 1);
  }
  return folded;
}

using Comparison = bool (*)(const Line& in_file, const Line& in_hunk);

// Strictest first.
constexpr auto kComparisons = std::to_array<Comparison>({
    [](const Line& left, const Line& right) { return left.text == right.text; },
    [](const Line& left, const Line& right) { return TrimEnd(left.text) == TrimEnd(right.text); },
    [](const Line& left, const Line& right) { return Trim(left.text) == Trim(right.text); },
    [](const Line& left, const Line& right) {
      return Trim(FoldPunctuation(left.text)) == Trim(FoldPunctuation(right.text));
    },
});

struct Matches {
  std::vector<size_t> starts;
  bool is_loose = false;
};

// The matches from line `from` on, under the strictest comparison that has any.
Matches FindMatches(std::span<const Line> file, std::span<const Line> wanted, size_t from) {
  Matches matches;
  for (const Comparison same : kComparisons) {
    for (size_t start = from; start + wanted.size() <= file.size(); ++start) {
      if (std::ranges::equal(file.subspan(start, wanted.size()), wanted, same)) {
        matches.starts.push_back(start);
      }
    }
    if (!matches.starts.empty()) break;
    matches.is_loose = true;
  }
  return matches;
}

// An anchor may be only part of its line.
std::optional<size_t> FindAnchor(std::span<const Line> file, std::string_view anchor, size_t from) {
  const Line wanted{.text = Trim(anchor)};
  for (size_t i = from; i < file.size(); ++i) {
    if (Trim(file[i].text) == wanted.text) return i;
  }
  for (size_t i = from; i < file.size(); ++i) {
    if (file[i].text.find(wanted.text) != std::string_view::npos) return i;
  }
  return std::nullopt;
}

// The line of the last anchor. One that several hunks repeat lies behind the cursor.
std::optional<size_t> FollowAnchors(std::span<const Line> file, const Hunk& hunk, size_t cursor) {
  std::optional<size_t> line;
  for (const std::string& anchor : hunk.anchors) {
    const bool is_first = !line;
    line = FindAnchor(file, anchor, is_first ? cursor : *line + 1);
    if (!line && is_first) line = FindAnchor(file, anchor, 0);
    if (!line) break;
  }
  return line;
}

std::optional<HunkPlace> PlaceNear(const Matches& matches, size_t expected) {
  if (matches.starts.empty()) return std::nullopt;
  const size_t start = std::ranges::min(matches.starts, {}, [expected](size_t candidate) {
    return std::max(candidate, expected) - std::min(candidate, expected);
  });
  return HunkPlace{start, matches.is_loose, matches.starts.size() > 1 && start != expected};
}

std::optional<HunkPlace> PlaceInsertion(std::span<const Line> file, const Hunk& hunk, size_t cursor,
                                        std::optional<size_t> expected) {
  if (hunk.at_end) return HunkPlace{file.size()};
  if (hunk.anchors.empty()) return HunkPlace{std::min(expected.value_or(file.size()), file.size())};
  const auto anchor = FollowAnchors(file, hunk, cursor);
  return anchor ? std::optional(HunkPlace{*anchor + 1}) : std::nullopt;
}

}  // namespace

std::vector<Line> OldLines(const Hunk& hunk) {
  std::vector<Line> lines;
  for (const HunkLine& line : hunk.lines) {
    if (line.kind != HunkLine::Kind::kAdded) lines.push_back({line.text, line.ending});
  }
  return lines;
}

std::optional<HunkPlace> LocateHunk(std::span<const Line> file, const Hunk& hunk, size_t cursor,
                                    std::optional<size_t> expected) {
  const std::vector<Line> wanted = OldLines(hunk);
  if (wanted.empty()) return PlaceInsertion(file, hunk, cursor, expected);
  if (wanted.size() > file.size()) return std::nullopt;
  if (hunk.at_end) {
    const size_t last = file.size() - wanted.size();
    if (const auto place = PlaceNear(FindMatches(file, wanted, last), last)) return place;
  }
  if (expected && hunk.anchors.empty()) return PlaceNear(FindMatches(file, wanted, 0), *expected);

  const std::optional<size_t> anchor = FollowAnchors(file, hunk, cursor);
  if (!hunk.at_end && (anchor || hunk.anchors.empty())) {
    const Matches ahead = FindMatches(file, wanted, std::max(cursor, anchor.value_or(0)));
    if (!ahead.starts.empty()) {
      return HunkPlace{ahead.starts.front(), ahead.is_loose, !anchor && ahead.starts.size() > 1};
    }
  }
  // Its context may begin above its anchor, but it may not lie wholly above.
  const size_t reach = anchor.value_or(0) + 1;
  const Matches anywhere = FindMatches(file, wanted, reach - std::min(reach, wanted.size()));
  if (anywhere.starts.size() != 1) return std::nullopt;
  return HunkPlace{anywhere.starts.front(), anywhere.is_loose};
}

}  // namespace transom::runner
