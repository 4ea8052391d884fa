#include "common/patch/patch.h"

#include <algorithm>
#include <set>

#include "common/patch/envelope.h"
#include "common/patch/unified_diff.h"
#include "common/text.h"

namespace transom {
namespace {

bool HasTarget(const FilePatch& file) {
  return file.action == FilePatch::Action::kMove || file.action == FilePatch::Action::kCopy;
}

bool ChangesLines(const Hunk& hunk) {
  return std::ranges::any_of(
      hunk.lines, [](const HunkLine& line) { return line.kind != HunkLine::Kind::kContext; });
}

absl::Status CheckComplete(const FilePatch& file) {
  if (file.path.empty() || (HasTarget(file) && file.new_path.empty())) {
    return absl::InvalidArgumentError("A header in the patch has no path. Name the file in it.");
  }
  if (file.action == FilePatch::Action::kUpdate && !file.executable.has_value() &&
      std::ranges::none_of(file.hunks, ChangesLines)) {
    return absl::InvalidArgumentError(Cat("The patch changes nothing in ", OneLine(file.path, 200),
                                          ". Give it a hunk: \"@@\", then the lines. ",
                                          kHunkLineAdvice));
  }
  return absl::OkStatus();
}

// Passes over what comes first, such as a code fence or a commit message.
absl::StatusOr<std::vector<FilePatch>> ParseEitherFormat(PatchReader& reader) {
  for (; !reader.AtEnd(); reader.Skip()) {
    if (StartsUnifiedDiff(reader)) return ParseUnifiedDiff(reader);
    if (reader.Peek().starts_with("@@")) {
      return reader.Fault(
          "Name the file before its first hunk, with the lines \"--- a/path\" and \"+++ b/path\".");
    }
    if (!StartsEnvelope(reader.Peek())) continue;
    // Models also put a unified diff inside the envelope's first and last lines.
    const bool wraps_diff =
        Trim(reader.Peek()) == "*** Begin Patch" &&
        (reader.Peek(1).starts_with("--- ") || reader.Peek(1).starts_with("diff --git "));
    if (!wraps_diff) return ParseEnvelope(reader);
  }
  return std::vector<FilePatch>();
}

}  // namespace

absl::StatusOr<std::vector<FilePatch>> ParsePatch(std::string_view patch) {
  PatchReader reader(patch);
  ASSIGN_OR_RETURN(std::vector<FilePatch> files, ParseEitherFormat(reader));
  if (files.empty()) {
    return absl::InvalidArgumentError(
        "The patch names no file. Send a unified diff, or these lines:\n*** Begin Patch\n"
        "*** Update File: path\n@@\n unchanged line\n-old line\n+new line\n*** End Patch");
  }
  for (const FilePatch& file : files) RETURN_IF_ERROR(CheckComplete(file));
  return files;
}

absl::StatusOr<std::vector<std::string>> PathsInPatch(std::string_view patch) {
  ASSIGN_OR_RETURN(const std::vector<FilePatch> files, ParsePatch(patch));
  std::vector<std::string> paths;
  std::set<std::string_view> seen;
  for (const FilePatch& file : files) {
    if (seen.insert(file.path).second) paths.push_back(file.path);
    if (HasTarget(file) && seen.insert(file.new_path).second) paths.push_back(file.new_path);
  }
  return paths;
}

}  // namespace transom
