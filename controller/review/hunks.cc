#include "controller/review/hunks.h"

#include <git2/diff.h>
#include <zlib.h>

#include <array>

#include "controller/workspace/git_library.h"

namespace transom {
namespace {

int AddHeader(const git_diff_delta* /*delta*/, const git_diff_hunk* hunk, void* payload) {
  static_cast<Hunks*>(payload)->text.append(hunk->header, hunk->header_len);
  return 0;
}

int AddLine(const git_diff_delta* /*delta*/, const git_diff_hunk* /*hunk*/,
            const git_diff_line* line, void* payload) {
  Hunks& hunks = *static_cast<Hunks*>(payload);
  // The other origins carry the "\ No newline at end of file" note, which has no prefix.
  if (line->origin == ' ' || line->origin == '+' || line->origin == '-') hunks.text += line->origin;
  hunks.text.append(line->content, line->content_len);
  hunks.added_lines += line->origin == '+' ? 1 : 0;
  hunks.removed_lines += line->origin == '-' ? 1 : 0;
  return 0;
}

// A letter for the number of bytes, then five digits for every four of them.
void AppendBase85Line(std::string_view bytes, std::string& text) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
  text += kDigits[9 + bytes.size()];
  for (size_t start = 0; start < bytes.size(); start += 4) {
    uint32_t group = 0;
    for (size_t i = start; i < start + 4; ++i) {
      group = (group << 8) | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    }
    std::array<char, 5> digits{};
    for (size_t i = digits.size(); i-- > 0; group /= 85) digits[i] = kDigits[group % 85];
    text.append(digits.data(), digits.size());
  }
  text += '\n';
}

}  // namespace

absl::StatusOr<Hunks> TextHunks(std::string_view before, std::string_view after) {
  StartGitLibrary();
  git_diff_options options;
  git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
  options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
  Hunks hunks;
  if (git_diff_buffers(before.data(), before.size(), "a", after.data(), after.size(), "b", &options,
                       nullptr, nullptr, AddHeader, AddLine, &hunks) != 0) {
    return absl::InternalError("cannot compare two versions of a file");
  }
  return hunks;
}

absl::StatusOr<std::string> BinaryHunk(std::string_view content) {
  constexpr size_t kBytesPerLine = 52;
  uLongf size = compressBound(content.size());
  std::string deflated(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(deflated.data()), &size,
                reinterpret_cast<const Bytef*>(content.data()), content.size(),
                Z_BEST_SPEED) != Z_OK) {
    return absl::InternalError("cannot compress a file");
  }
  deflated.resize(size);
  std::string text = Cat("literal ", content.size(), "\n");
  for (size_t start = 0; start < deflated.size(); start += kBytesPerLine) {
    AppendBase85Line(std::string_view(deflated).substr(start, kBytesPerLine), text);
  }
  text += '\n';
  return text;
}

}  // namespace transom
