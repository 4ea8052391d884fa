#include "runner/tools/messages.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/text.h"

namespace transom::runner {
namespace {

constexpr size_t kNoteRoom = 320;

std::string_view AdviceFor(int error_number) {
  switch (error_number) {
    case EROFS:
      return " It cannot be changed in this run: describe the change in your answer instead.";
    case EACCES:
    case EPERM:
      return " Check its permissions and its folder's with run_command (ls -ld, chmod).";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return " Write less, or remove files that you no longer need.";
    case ENOTDIR:
      return " Part of that path is a file, not a folder. Choose another path.";
    case EISDIR:
    case ENOTEMPTY:
      return " A folder has that name. Choose another path.";
    case ELOOP:
      return " Look at the links on that path with run_command (ls -l).";
    case ENAMETOOLONG:
      return " Choose a shorter path.";
    default:
      return "";
  }
}

}  // namespace

absl::Status FileFailure(std::string_view verb, std::string_view path, int error_number) {
  return Refusal("Cannot ", verb, " ", Shown(path), ": ",
                 std::generic_category().message(error_number), ".", AdviceFor(error_number));
}

absl::Status TooLargeToEdit(std::string_view path, size_t max_bytes) {
  return Refusal(Shown(path), " is or would become larger than ", FormatBytes(max_bytes),
                 ", the most that this tool edits. Use run_command (sed, mv).");
}

std::string Shown(std::string_view path) { return path.empty() ? "." : OneLine(path, 512); }

std::string CutLine(std::string_view line, size_t max_bytes) {
  std::string_view kept = Utf8Prefix(line, max_bytes);
  std::string text = ToValidUtf8(kept);
  // An escape is four bytes for one.
  while (text.size() > max_bytes) {
    kept = Utf8Prefix(kept, kept.size() - ((text.size() - max_bytes + 3) / 4));
    text = ToValidUtf8(kept);
  }
  if (kept.size() == line.size()) return text;
  return Cat(text, "[... line cut, ", FormatBytes(line.size() - kept.size()), " more]");
}

std::string NumberedLine(uint64_t number, std::string_view line, size_t max_bytes) {
  return Cat(number, "\t", CutLine(line, max_bytes));
}

Page::Page(size_t output_limit, uint64_t max_lines)
    : room_(output_limit - std::min(kNoteRoom, output_limit / 2)), max_lines_(max_lines) {}

bool Page::Add(std::string_view line) {
  if (lines_ == 0) line = Utf8Prefix(line, std::max<size_t>(room_, 1) - 1);
  full_ = full_ || lines_ == max_lines_ || text_.size() + line.size() >= room_;
  if (full_) return false;
  text_.append(line).push_back('\n');
  ++lines_;
  return true;
}

std::string Page::Finish(std::string_view note) const {
  return note.empty() ? text_ : Cat(text_, "[", note, "]\n");
}

}  // namespace transom::runner
