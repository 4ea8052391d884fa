#include "runner/tools/apply_hunks.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "common/patch/lines.h"
#include "common/text.h"
#include "runner/tools/escaped_bytes.h"
#include "runner/tools/locate_hunk.h"
#include "runner/tools/messages.h"
#include "runner/tools/similar.h"

namespace transom::runner {
namespace {

using Kind = HunkLine::Kind;

bool ShowsByteOrderMark(std::string_view content, std::span<const Hunk> hunks) {
  const std::string_view first_line = TakeLine(content).text;
  return std::ranges::any_of(hunks, [first_line](const Hunk& hunk) {
    const std::vector<Line> old_lines = OldLines(hunk);
    return !old_lines.empty() && TrimEnd(old_lines.front().text) == TrimEnd(first_line);
  });
}

std::optional<Hunk> WithEscapesDecoded(Hunk hunk) {
  EscapedBytes escapes;
  for (const Line& line : OldLines(hunk)) escapes.Learn(line.text);
  for (const std::string& anchor : hunk.anchors) escapes.Learn(anchor);
  if (!escapes.any()) return std::nullopt;
  for (HunkLine& line : hunk.lines) line.text = escapes.Decode(line.text);
  for (std::string& anchor : hunk.anchors) anchor = escapes.Decode(anchor);
  return hunk;
}

// Whether the hunk was made from these very bytes, so that its own endings are meant.
bool KnowsEndings(const Hunk& hunk, std::span<const Line> matched) {
  const std::vector<Line> old_lines = OldLines(hunk);
  bool has_shown_one = false;
  for (size_t i = 0; i < old_lines.size(); ++i) {
    if (old_lines[i].ending.empty()) continue;
    if (old_lines[i].ending != matched[i].ending) return false;
    has_shown_one = true;
  }
  return has_shown_one || std::ranges::count(hunk.lines, "\r\n", &HunkLine::ending) > 0;
}

// A text under change. Here every line has an ending; whether the last one's is real is kept apart.
// It holds views of the content and the hunks.
class Document {
 public:
  explicit Document(std::string_view content) : lines_(SplitLines(content)) {
    open_end_ = !lines_.empty() && lines_.back().ending.empty();
    if (open_end_) {
      lines_.back().ending = lines_.size() > 1 ? lines_[lines_.size() - 2].ending : "\n";
    }
  }

  std::span<const Line> lines() const { return lines_; }

  // Nothing, and no change, if the hunk does not fit.
  std::optional<HunkPlace> Apply(const Hunk& hunk) {
    std::optional<size_t> expected = hunk.position;
    if (expected && *expected >= claimed_end_) expected = *expected - claimed_end_ + shifted_end_;
    const std::optional<HunkPlace> place = LocateHunk(lines_, hunk, cursor_, expected);
    if (!place) return std::nullopt;

    const size_t old_count = OldLines(hunk).size();
    const std::vector<Line> new_lines = NewLines(hunk, place->start, old_count);
    if (place->start + old_count == lines_.size()) SettleFinalNewline(hunk);
    const auto start = lines_.begin() + static_cast<ptrdiff_t>(place->start);
    lines_.insert(lines_.erase(start, start + static_cast<ptrdiff_t>(old_count)), new_lines.begin(),
                  new_lines.end());
    cursor_ = place->start + new_lines.size();
    if (hunk.position) {
      claimed_end_ = *hunk.position + old_count;
      shifted_end_ = cursor_;
    }
    return place;
  }

  std::string Join() const {
    std::string text;
    for (const Line& line : lines_) text.append(line.text).append(line.ending);
    if (open_end_ && !lines_.empty()) text.resize(text.size() - lines_.back().ending.size());
    return text;
  }

 private:
  std::vector<Line> NewLines(const Hunk& hunk, size_t start, size_t old_count) const {
    const bool verbatim = KnowsEndings(hunk, lines().subspan(start, old_count));
    std::string_view nearby = "\n";
    if (!lines_.empty()) nearby = lines_[old_count > 0 || start == 0 ? start : start - 1].ending;
    std::vector<Line> result;
    size_t next = start;
    size_t replaced = start;  // The removed line that the next added one stands in for.
    for (const HunkLine& line : hunk.lines) {
      if (line.kind == Kind::kContext) {
        nearby = result.emplace_back(lines_[next]).ending;
        replaced = ++next;
      } else if (line.kind == Kind::kRemoved) {
        ++next;
      } else {
        if (replaced < next) nearby = lines_[replaced++].ending;
        result.push_back({line.text, verbatim && !line.ending.empty() ? line.ending : nearby});
      }
    }
    return result;
  }

  void SettleFinalNewline(const Hunk& hunk) {
    if (std::ranges::count(hunk.lines, "", &HunkLine::ending) == 0) return;
    open_end_ = false;
    for (const HunkLine& line : hunk.lines) {
      if (line.kind != Kind::kRemoved) open_end_ = line.ending.empty();
    }
  }

  std::vector<Line> lines_;
  bool open_end_ = false;
  size_t cursor_ = 0;
  // Where the last numbered hunk said that it ended, and where it does now.
  size_t claimed_end_ = 0;
  size_t shifted_end_ = 0;
};

absl::Status Misfit(std::string_view path, std::string_view content, const Hunk& hunk,
                    size_t number) {
  const std::string start = Cat("Hunk ", number, " does not fit ", Shown(path), ". ");
  const std::vector<Line> file = SplitLines(content);
  const std::vector<Line> wanted = OldLines(hunk);
  if (!wanted.empty() && !LocateHunk(file, {.lines = hunk.lines}, 0, std::nullopt)) {
    return Refusal(start, "Its unchanged and removed lines must be as in the file. ",
                   ExplainMismatch(file, wanted));
  }
  if (!hunk.anchors.empty()) {
    return Refusal(start, "It has no place after a line \"", OneLine(hunk.anchors.back(), 200),
                   "\". After @@, copy a line of the file from above the change.");
  }
  return Refusal(start, hunk.at_end ? "Its lines are not at the end of the file. " : "",
                 "Give hunks in the file's order, with no overlap and with enough unchanged lines "
                 "to fit in one place only.");
}

}  // namespace

absl::StatusOr<PatchedText> ApplyHunks(std::string_view path, std::string_view content,
                                       std::span<const Hunk> hunks) {
  const bool hid_mark = !ShowsByteOrderMark(content, hunks) && TakePrefix(content, kByteOrderMark);
  Document document(content);
  std::deque<Hunk> decoded;  // Keeps alive what the document has views of.
  PatchedText result;
  for (size_t number = 1; number <= hunks.size(); ++number) {
    const Hunk& hunk = hunks[number - 1];
    std::optional<HunkPlace> place = document.Apply(hunk);
    if (!place && !IsValidUtf8(content)) {
      if (auto raw = WithEscapesDecoded(hunk)) {
        place = document.Apply(decoded.emplace_back(*std::move(raw)));
      }
    }
    if (!place) return Misfit(path, content, hunk, number);
    if (place->is_guess || place->is_loose) {
      result.notes +=
          Cat(" Hunk ", number, " fit ",
              place->is_guess ? "in several places" : "only with whitespace or punctuation ignored",
              "; check it at line ", place->start + 1, ".");
    }
  }
  result.content = document.Join();
  const bool gained_mark =
      result.content.starts_with(kByteOrderMark) && !content.starts_with(kByteOrderMark);
  if (hid_mark && !gained_mark) result.content.insert(0, kByteOrderMark);
  return result;
}

}  // namespace transom::runner
