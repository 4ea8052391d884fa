#include "common/patch/envelope.h"

namespace transom {
namespace {

constexpr std::string_view kBegin = "*** Begin Patch";
constexpr std::string_view kEnd = "*** End Patch";
constexpr std::string_view kAdd = "*** Add File:";
constexpr std::string_view kDelete = "*** Delete File:";
constexpr std::string_view kUpdate = "*** Update File:";

bool AtSectionEnd(const PatchReader& reader) {
  return reader.AtEnd() || reader.Peek().starts_with("*** ");
}

void SkipBlankLines(PatchReader& reader) {
  while (!reader.AtEnd() && Trim(reader.Peek()).empty()) reader.Skip();
}

absl::Status ReadNewContent(PatchReader& reader, FilePatch& file) {
  Hunk hunk;
  reader.Take("@@");
  while (!AtSectionEnd(reader)) {
    const bool fits = Trim(reader.Peek()).empty() || reader.Peek().find_first_of("+\\") == 0;
    if (!fits || !reader.TakeHunkLine(hunk)) {
      return reader.Fault("Start every line of a new file with '+'.");
    }
  }
  reader.Take("*** End of File");
  for (HunkLine& line : hunk.lines) line.kind = HunkLine::Kind::kAdded;
  file.hunks.push_back(std::move(hunk));
  return absl::OkStatus();
}

void ReadHunkHeaders(PatchReader& reader, Hunk& hunk) {
  for (; reader.Peek().starts_with("@@"); reader.Skip()) {
    if (const auto range = ParseHunkRange(reader.Peek())) {
      hunk.position = range->position;
      continue;
    }
    std::string_view anchor = TrimEnd(reader.Peek().substr(2));
    if (anchor.ends_with("@@")) anchor.remove_suffix(2);
    TakePrefix(anchor, " ");
    if (!Trim(anchor).empty()) hunk.anchors.emplace_back(TrimEnd(anchor));
  }
}

absl::Status ReadUpdate(PatchReader& reader, FilePatch& file) {
  if (const auto target = reader.Take("*** Move to:")) {
    file.action = FilePatch::Action::kMove;
    file.new_path = Trim(*target);
  }
  // Models that mix the formats repeat the name as a unified diff does.
  if (reader.Peek(1).starts_with("+++ ") && reader.Peek(2).starts_with("@@") &&
      reader.Take("--- ")) {
    reader.Skip();
  }
  while (!AtSectionEnd(reader)) {
    Hunk hunk;
    ReadHunkHeaders(reader, hunk);
    while (reader.TakeHunkLine(hunk)) {
    }
    if (!AtSectionEnd(reader) && !reader.Peek().starts_with("@@")) {
      return reader.Fault(kHunkLineAdvice);
    }
    if (reader.Take("*** End of File")) hunk.at_end = true;
    if (!hunk.lines.empty()) file.hunks.push_back(std::move(hunk));
  }
  return absl::OkStatus();
}

absl::StatusOr<FilePatch> ReadSection(PatchReader& reader) {
  FilePatch file;
  if (const auto added = reader.Take(kAdd)) {
    file = {.action = FilePatch::Action::kAdd, .path = std::string(Trim(*added))};
    RETURN_IF_ERROR(ReadNewContent(reader, file));
  } else if (const auto deleted = reader.Take(kDelete)) {
    file = {.action = FilePatch::Action::kDelete, .path = std::string(Trim(*deleted))};
    // Some models repeat the content that goes.
    while (reader.Take("-") || reader.Take("@@")) {
    }
  } else if (const auto updated = reader.Take(kUpdate)) {
    file.path = Trim(*updated);
    RETURN_IF_ERROR(ReadUpdate(reader, file));
  } else {
    return reader.Fault(Cat("Start each file with \"", kAdd, " path\", \"", kUpdate,
                            " path\" or \"", kDelete, " path\", and end with the line \"", kEnd,
                            "\"."));
  }
  return file;
}

}  // namespace

bool StartsEnvelope(std::string_view line) {
  return Trim(line).starts_with(kBegin) || line.starts_with(kAdd) || line.starts_with(kDelete) ||
         line.starts_with(kUpdate);
}

absl::StatusOr<std::vector<FilePatch>> ParseEnvelope(PatchReader& reader) {
  std::vector<FilePatch> files;
  // Envelopes may follow one another. Each needs its last line, or it may have been cut short.
  while (!reader.AtEnd()) {
    if (Trim(reader.Peek()).starts_with(kBegin)) reader.Skip();
    for (SkipBlankLines(reader); !reader.Take(kEnd); SkipBlankLines(reader)) {
      ASSIGN_OR_RETURN(FilePatch file, ReadSection(reader));
      files.push_back(std::move(file));
    }
    for (; !reader.AtEnd() && !StartsEnvelope(reader.Peek()); reader.Skip()) {
      if (reader.Peek().starts_with("@@") || reader.Peek().starts_with('+')) {
        return reader.Fault(Cat("Put every change before \"", kEnd, "\"."));
      }
    }
  }
  return files;
}

}  // namespace transom
