#include "common/patch/unified_diff.h"

#include <algorithm>
#include <array>

#include "common/patch/diff_names.h"
#include "common/text.h"

namespace transom {
namespace {

using Action = FilePatch::Action;

constexpr std::string_view kGitHeader = "diff --git ";
constexpr std::string_view kMailSignature = "-- ";
constexpr std::string_view kHeaderAdvice =
    "Start each file with the lines \"--- a/path\" and \"+++ b/path\", and each hunk with \"@@\".";
constexpr std::string_view kBinaryAdvice =
    "Binary changes cannot be applied. Leave that file out, and change it with run_command.";

bool AtNameLines(const PatchReader& reader) {
  return reader.Peek().starts_with("--- ") && reader.Peek(1).starts_with("+++ ");
}

bool IsBinaryNotice(std::string_view line) {
  return line.starts_with("Binary files ") || line == "GIT binary patch";
}

bool AtPlainHeader(const PatchReader& reader) {
  return AtNameLines(reader) &&
         (reader.Peek(2).starts_with("@@") || TrimEnd(reader.Peek(1)) == "+++ /dev/null");
}

// How many lines ahead the hunk ends if its counts are right, or nothing if they cannot be.
std::optional<size_t> CountedLength(const PatchReader& reader, HunkRange range) {
  size_t length = 0;
  for (; range.old_count + range.new_count > 0 || reader.Peek(length).starts_with('\\'); ++length) {
    if (reader.AtEnd(length)) return std::nullopt;
    const char mark = reader.Peek(length).empty() ? ' ' : reader.Peek(length).front();
    if (mark == '\\') continue;
    if (mark != ' ' && mark != '-' && mark != '+') return std::nullopt;
    if (mark != '+' && range.old_count-- == 0) return std::nullopt;
    if (mark != '-' && range.new_count-- == 0) return std::nullopt;
  }
  return length;
}

bool MayFollowHunk(const PatchReader& reader) {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"@@", "--- ", "diff ", "Index: ", "```", "*** End Patch"});
  return reader.AtEnd() || std::ranges::any_of(kStarts, [&](std::string_view start) {
           return reader.Peek().starts_with(start);
         });
}

// The body decides where a hunk ends. The counts only settle lines that can be read two ways.
absl::StatusOr<Hunk> ReadHunk(PatchReader& reader, bool is_git) {
  const auto range = ParseHunkRange(reader.Peek());
  reader.Skip();
  Hunk hunk;
  std::optional<size_t> length;
  if (range) {
    hunk.position = range->position;
    length = CountedLength(reader, *range);
  }
  for (size_t taken = 0;; ++taken) {
    if (taken == length && reader.Peek() == kMailSignature && !reader.Peek(1).empty() &&
        reader.Peek(1).find_first_of(" -+@\\") != 0) {
      return hunk;
    }
    // "--- x" may also remove the line "-- x". Only in git's format are counts trusted to say so.
    const bool counted = is_git && taken + 2 <= length.value_or(0);
    if (!counted && AtPlainHeader(reader)) return hunk;
    if (!reader.TakeHunkLine(hunk)) break;
  }
  if (!length && !MayFollowHunk(reader)) return reader.Fault(kHunkLineAdvice);
  return hunk;
}

// Reads one of the lines between "diff --git" and "---". False if it is none of them.
absl::StatusOr<bool> ReadGitHeaderLine(PatchReader& reader, FilePatch& file) {
  std::string_view line = reader.Peek();
  std::string_view mode;
  if (TakePrefix(line, "new file mode ")) {
    file.action = Action::kAdd;
    mode = line;
    file.executable = TrimEnd(mode).ends_with("755");
  } else if (TakePrefix(line, "new mode ")) {
    mode = line;
    file.executable = TrimEnd(mode).ends_with("755");
  } else if (TakePrefix(line, "deleted file mode ")) {
    file.action = Action::kDelete;
    mode = line;
  } else if (TakePrefix(line, "index ")) {
    mode = line.substr(line.rfind(' ') + 1);
  } else if (TakePrefix(line, "rename from ") || TakePrefix(line, "copy from ")) {
    file.action = reader.Peek().starts_with("copy") ? Action::kCopy : Action::kMove;
    file.path = ParseDiffName(line);
  } else if (TakePrefix(line, "rename to ") || TakePrefix(line, "copy to ")) {
    file.new_path = ParseDiffName(line);
  } else if (!line.starts_with("old mode ") && !line.starts_with("similarity index ") &&
             !line.starts_with("dissimilarity index ")) {
    return false;
  }
  if (mode == "160000") {
    return reader.Fault("A patch cannot change a submodule's commit. Use git with run_command.");
  }
  file.is_link |= mode == "120000";
  reader.Skip();
  return true;
}

// Empty for a side that has no file. `diff -N` says so with the first day of Unix time.
std::string NameOfSide(std::string_view text, bool has_no_lines) {
  const std::string_view date = text.substr(std::min(text.find('\t'), text.size()));
  if (has_no_lines && (date.starts_with("\t1970-01-01") || date.starts_with("\t1969-12-31"))) {
    return "";
  }
  // Git follows a name that has a space with a tab, so other spaces at the end are strays.
  std::string name = ParseDiffName(date.empty() ? Trim(text) : text);
  return name == "/dev/null" || name == "a/dev/null" || name == "b/dev/null" ? "" : name;
}

DiffNames ReadNameLines(PatchReader& reader) {
  const auto range = ParseHunkRange(reader.Peek(2));
  DiffNames names{NameOfSide(reader.Peek().substr(4), range && range->old_count == 0),
                  NameOfSide(reader.Peek(1).substr(4), range && range->new_count == 0)};
  reader.Skip();
  reader.Skip();
  return names;
}

bool IsBackupOf(std::string_view backup, std::string_view name) {
  return TakePrefix(backup, name) &&
         (backup == ".orig" || backup == ".old" || backup == ".bak" || backup == "~");
}

absl::Status NameFile(const DiffNames& written, bool has_prefixes, FilePatch& file) {
  const DiffNames names = has_prefixes ? WithoutPrefixes(written) : written;
  file.path = names.new_name.empty() ? names.old_name : names.new_name;
  if (names.old_name.empty()) {
    file.action = Action::kAdd;
  } else if (names.new_name.empty()) {
    file.action = Action::kDelete;
  } else if (names.old_name != names.new_name && !IsBackupOf(names.old_name, names.new_name)) {
    if (names.old_name == written.old_name) {
      return absl::InvalidArgumentError(
          Cat("The patch gives one file two names, ", OneLine(names.old_name, 200), " and ",
              OneLine(names.new_name, 200), ". Write \"--- a/path\" and \"+++ b/path\"."));
    }
    file.action = Action::kMove;
    file.path = names.old_name;
    file.new_path = names.new_name;
  }
  return absl::OkStatus();
}

absl::StatusOr<FilePatch> ReadFileHeader(PatchReader& reader) {
  FilePatch file;
  std::optional<DiffNames> names;
  if (const auto rest = reader.Take(kGitHeader)) {
    names = ParseGitDiffNames(*rest);
    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(more, ReadGitHeaderLine(reader, file));
    }
  }
  if (IsBinaryNotice(reader.Peek())) return reader.Fault(kBinaryAdvice);
  const bool has_prefixes = !names || names->old_name != names->new_name;
  if (AtNameLines(reader)) names = ReadNameLines(reader);
  if (file.action == Action::kMove || file.action == Action::kCopy) return file;
  if (!names) return reader.Fault(kHeaderAdvice);
  file.new_path.clear();
  RETURN_IF_ERROR(NameFile(*names, has_prefixes, file));
  return file;
}

absl::StatusOr<FilePatch> ReadFile(PatchReader& reader) {
  const bool is_git = reader.Peek().starts_with(kGitHeader);
  ASSIGN_OR_RETURN(FilePatch file, ReadFileHeader(reader));
  while (!reader.AtEnd() && reader.Peek().empty()) reader.Skip();
  while (reader.Peek().starts_with("@@")) {
    ASSIGN_OR_RETURN(Hunk hunk, ReadHunk(reader, is_git));
    if (file.action == Action::kAdd && !MakeAllAdded(hunk)) {
      return absl::InvalidArgumentError(
          Cat("Start every line of the new file ", OneLine(file.path, 200), " with '+'."));
    }
    if (!hunk.lines.empty()) file.hunks.push_back(std::move(hunk));
  }
  return file;
}

absl::Status SkipToNextFile(PatchReader& reader) {
  // The next mail's message may hold anything.
  const bool in_mail = reader.Peek() == kMailSignature;
  for (; !reader.AtEnd() && !StartsUnifiedDiff(reader); reader.Skip()) {
    const std::string_view line = reader.Peek();
    if (in_mail) continue;
    if (IsBinaryNotice(line)) return reader.Fault(kBinaryAdvice);
    if (line.find_first_of("+-") == 0 || line.starts_with("@@") ||
        (line.starts_with("*** ") && !line.starts_with("*** End Patch"))) {
      return reader.Fault(Cat("It is outside any hunk. ", kHeaderAdvice, " ", kHunkLineAdvice));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool StartsUnifiedDiff(const PatchReader& reader) {
  return reader.Peek().starts_with(kGitHeader) || AtNameLines(reader);
}

absl::StatusOr<std::vector<FilePatch>> ParseUnifiedDiff(PatchReader& reader) {
  std::vector<FilePatch> files;
  while (!reader.AtEnd()) {
    ASSIGN_OR_RETURN(FilePatch file, ReadFile(reader));
    files.push_back(std::move(file));
    RETURN_IF_ERROR(SkipToNextFile(reader));
  }
  return files;
}

}  // namespace transom
