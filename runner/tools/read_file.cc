#include <algorithm>

#include "common/patch/lines.h"
#include "common/text.h"
#include "runner/tools/block_reader.h"
#include "runner/tools/messages.h"
#include "runner/tools/tools.h"

namespace transom::runner {
namespace {

constexpr uint64_t kDefaultLines = 2000;
constexpr size_t kMaxLineBytes = 2000;
// A larger file is not read to its end just to count its lines.
constexpr uint64_t kMaxCountedBytes = uint64_t{64} << 20;

// Puts a file's lines from `first` onwards on a page, and counts them all.
struct Pager {
  void Feed(std::string_view block) {
    while (!block.empty()) {
      const Line line = TakeLine(block);
      if (std::exchange(inside_line, line.ending.empty())) continue;
      if (++lines < first || page.full()) continue;
      page.Add(NumberedLine(lines, line.text, std::min(kMaxLineBytes, page.room() * 3 / 4)));
    }
  }

  Page page;
  uint64_t first = 1;
  uint64_t lines = 0;
  bool inside_line = false;
};

std::string DescribeBinary(const Entry& entry, std::string_view start) {
  const bool is_utf16 = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
  return Cat(Shown(entry.path), " is a binary file of ", FormatBytes(entry.size), ". ",
             is_utf16 ? "It seems to be UTF-16 text: read it with run_command (iconv -f UTF-16)."
                      : "Inspect it with run_command (file, od).");
}

}  // namespace

absl::StatusOr<std::string> RunReadFile(const Tree& tree, const ReadFile& call,
                                        size_t output_limit) {
  ASSIGN_OR_RETURN(const Entry entry, tree.Resolve(call.path()));
  ASSIGN_OR_RETURN(const UniqueFd file, tree.OpenFile(entry));
  BlockReader reader(file.get(), entry.path);
  ASSIGN_OR_RETURN(std::string_view block, reader.Next());
  if (block.empty()) return "[The file is empty.]\n";
  if (reader.is_binary()) return DescribeBinary(entry, block);

  Pager pager{.page = Page(output_limit, call.limit() == 0 ? kDefaultLines : call.limit()),
              .first = std::max<uint64_t>(call.offset(), 1)};
  while (!block.empty() && (!pager.page.full() || entry.size <= kMaxCountedBytes)) {
    pager.Feed(block);
    ASSIGN_OR_RETURN(block, reader.Next());
  }
  if (pager.first > pager.lines) {
    return Refusal(Shown(entry.path), " has only ", Count(pager.lines, "line"),
                   ". Use an offset from 1 to ", pager.lines, ".");
  }
  if (!pager.page.full()) return pager.page.Finish("");
  const uint64_t next = pager.first + pager.page.lines();
  return pager.page.Finish(Cat("Lines ", pager.first, "-", next - 1, " of ",
                               block.empty() ? Cat(pager.lines) : FormatBytes(entry.size),
                               ". For more, call read_file with offset=", next, "."));
}

}  // namespace transom::runner
