#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "common/in_parallel.h"
#include "common/patch/lines.h"
#include "common/text.h"
#include "runner/tools/block_reader.h"
#include "runner/tools/messages.h"
#include "runner/tools/tools.h"
#include "runner/tools/walk.h"

namespace transom::runner {
namespace {

constexpr uint64_t kMaxMatchesShown = 200;
constexpr uint64_t kMaxMatchesCounted = 10'000;
constexpr size_t kMaxMatchLineBytes = 400;
constexpr size_t kBytesBeforeMatch = 100;
constexpr size_t kFilesAtOnce = 2048;

// RE2 matches nothing across a byte that is not UTF-8, so such bytes are read as Latin-1.
std::string WithLatin1Decoded(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = Utf8CharacterLength(bytes);
    if (length == 0) {
      const auto byte = static_cast<unsigned char>(bytes.front());
      text += static_cast<char>(0xC0 | (byte >> 6));
      text += static_cast<char>(0x80 | (byte & 0x3F));
    }
    text += bytes.substr(0, length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

// memchr is several times quicker than std::count.
size_t CountLineEnds(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) ++count;
  return count;
}

class Searcher {
 public:
  // Each has the pattern to itself, since threads that share one contend for its cache.
  Searcher(const std::string& pattern, const RE2::Options& options, size_t output_limit)
      : pattern_(pattern, options),
        needs_single_lines_(RE2::PartialMatch(pattern, R"(\\[Az]|\(\?\w*-\w*m)")),
        page_(output_limit, kMaxMatchesShown) {}

  bool wants_more() const { return matches_ < kMaxMatchesCounted; }

  absl::Status SearchFile(const Tree& tree, const Entry& entry) {
    ASSIGN_OR_RETURN(const UniqueFd file, tree.OpenFile(entry));
    BlockReader reader(file.get(), entry.path);
    uint64_t number = 1;
    while (wants_more()) {
      ASSIGN_OR_RETURN(const std::string_view block, reader.Next());
      if (reader.is_binary()) ++binary_files_;
      if (reader.is_binary() || block.empty()) return absl::OkStatus();
      SearchBlock(entry.path, block, number);
      number += CountLineEnds(block);
    }
    return absl::OkStatus();
  }

  // Whether SearchFile would have nothing at all to say of it.
  bool IsBarren(const Tree& tree, const Entry& entry) const {
    const auto file = tree.OpenFile(entry);
    if (!file.ok()) return false;
    BlockReader reader(file->get(), entry.path);
    while (true) {
      const auto block = reader.Next();
      if (!block.ok() || reader.is_binary()) return false;
      if (block->empty()) return true;
      if (!CanLeap(*block) || Find(*block)) return false;
    }
  }

  std::string Finish(const Skipped& skipped) const {
    std::string note;
    if (matches_ == 0) {
      note = "No matches.";
      if (binary_files_ > 0) note += Cat(" Skipped ", Count(binary_files_, "binary file"), ".");
    } else if (page_.full()) {
      note = Cat(wants_more() ? "" : "At least ",
                 Count(matches_ - page_.lines(), "more matching line"),
                 ". Narrow the search with pattern, path or glob.");
    }
    return page_.Finish(Trim(Cat(note, skipped.Describe(matches_ == 0))));
  }

 private:
  std::optional<size_t> Find(std::string_view text) const {
    re2::StringPiece match;
    if (!pattern_.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, &match, 1)) {
      return std::nullopt;
    }
    return match.data() - text.data();
  }

  // One search can pass over many lines, if they need no decoding and the pattern sees their ends.
  bool CanLeap(std::string_view block) const {
    return !needs_single_lines_ && block.find('\r') == std::string_view::npos && IsValidUtf8(block);
  }

  void SearchBlock(std::string_view path, std::string_view block, uint64_t number) {
    const bool can_leap = CanLeap(block);
    const bool is_utf8 = can_leap || IsValidUtf8(block);
    for (; !block.empty() && wants_more(); ++number) {
      if (can_leap) {
        const std::optional<size_t> found = Find(block);
        if (!found) return;
        const std::string_view before = block.substr(0, *found);
        number += CountLineEnds(before);
        block.remove_prefix(before.rfind('\n') + 1);
        if (block.empty()) return;
      }
      const std::string_view line = TakeLine(block).text;
      const auto found = is_utf8 ? Find(line) : Find(WithLatin1Decoded(line));
      if (found) Report(path, number, line, std::min(*found, line.size()));
    }
  }

  // A long line is shown from just before the match.
  void Report(std::string_view path, uint64_t number, std::string_view line, size_t offset) {
    ++matches_;
    if (page_.full()) return;
    const bool cuts_start = line.size() > kMaxMatchLineBytes && offset > kBytesBeforeMatch;
    if (cuts_start) line = Utf8Suffix(line, line.size() - offset + kBytesBeforeMatch);
    page_.Add(Cat(OneLine(path), ":", number, ":", cuts_start ? "[...]" : "",
                  CutLine(line, kMaxMatchLineBytes)));
  }

  RE2 pattern_;
  bool needs_single_lines_;  // It has \A, \z or (?-m), which see only the ends of the whole text.
  Page page_;
  uint64_t matches_ = 0;
  uint64_t binary_files_ = 0;
};

absl::Status CheckPattern(const std::string& text, const RE2::Options& options) {
  if (text.empty()) return Refusal("The pattern is empty. To list files, use list_files.");
  if (text.find('\n') != std::string::npos) {
    return Refusal(
        "The pattern has a line break, and a match lies within one line. Search for one "
        "of the lines.");
  }
  const RE2 pattern(text, options);
  if (pattern.ok()) return absl::OkStatus();
  return Refusal("The pattern is not a valid regular expression: ", OneLine(pattern.error(), 300),
                 ". Put a backslash before ( ) [ ] { } . * + ? to match them as they are. The "
                 "syntax is RE2's, with no lookaround or backreferences.");
}

// Most files have no match. Threads rule those out, and the first searcher goes through the rest in
// order, so the result is the same with any number of threads. Returns how many were unreadable.
uint64_t SearchFiles(const Tree& tree, const std::vector<Entry>& files,
                     std::deque<Searcher>& searchers) {
  std::vector<char> is_barren(files.size());
  if (searchers.size() > 1) {
    InParallel(files.size(), searchers.size(), [&](size_t i, size_t thread) {
      is_barren[i] = static_cast<char>(searchers[thread].IsBarren(tree, files[i]));
    });
  }
  uint64_t unreadable = 0;
  for (size_t i = 0; i < files.size() && searchers[0].wants_more(); ++i) {
    if (is_barren[i] == 0 && !searchers[0].SearchFile(tree, files[i]).ok()) ++unreadable;
  }
  return unreadable;
}

}  // namespace

absl::StatusOr<std::string> RunSearch(const Tree& tree, const Search& call, size_t output_limit,
                                      size_t threads) {
  RE2::Options options(RE2::Quiet);
  options.set_never_nl(true);
  // Checked as written, so that an error quotes only the model's own text.
  RETURN_IF_ERROR(CheckPattern(call.pattern(), options));
  ASSIGN_OR_RETURN(const FileFilter filter, FileFilter::Parse(call.glob()));
  ASSIGN_OR_RETURN(const Entry start, tree.Resolve(call.path()));

  const std::string pattern = "(?m)" + call.pattern();
  std::deque<Searcher> searchers;
  Searcher& searcher = searchers.emplace_back(pattern, options, output_limit);
  if (!S_ISDIR(start.mode)) {
    RETURN_IF_ERROR(searcher.SearchFile(tree, start));
    return searcher.Finish({});
  }
  uint64_t unreadable = 0;
  std::vector<Entry> files;
  Skipped skipped = Walk(tree.fd(), start.path, filter, [&](const std::string& path, mode_t mode) {
    if (S_ISREG(mode)) files.push_back({path, mode});
    if (files.size() < kFilesAtOnce) return true;
    while (searchers.size() < threads) searchers.emplace_back(pattern, options, output_limit);
    unreadable += SearchFiles(tree, std::exchange(files, {}), searchers);
    return searcher.wants_more();
  });
  skipped.unreadable += unreadable + SearchFiles(tree, files, searchers);
  return searcher.Finish(skipped);
}

}  // namespace transom::runner
