#include "controller/review/patch.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/git_mode.h"
#include "common/text.h"
#include "controller/review/hunks.h"
#include "controller/workspace/digest.h"

namespace transom {
namespace {

// One version of a file. A mode of 0 is no file.
struct Side {
  uint32_t mode = 0;
  std::string content;
};

absl::StatusOr<Side> Load(const store::FileVersion& version, const Blobs& blobs) {
  Side side{.mode = version.mode()};
  if (side.mode == 0) return side;
  ASSIGN_OR_RETURN(side.content, blobs.Get(version.sha256()));
  return side;
}

// Git's C-style quoting, for a name that needs it.
std::string Quote(std::string_view name) {
  std::string escaped;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') {
      escaped += {'\\', letter};
    } else if (letter >= '\a' && letter <= '\r') {
      escaped += {'\\', "abtnvfr"[letter - '\a']};
    } else if (byte < 0x20 || byte >= 0x7F) {
      absl::StrAppendFormat(&escaped, "\\%03o", byte);
    } else {
      escaped += letter;
    }
  }
  // Unquoted, `git apply` takes " /" for the start of the second name.
  const bool plain = escaped.size() == name.size() && name.find(" /") == std::string_view::npos;
  return plain ? escaped : Cat("\"", escaped, "\"");
}

std::string FirstLine(std::string_view old_path, std::string_view path) {
  return Cat("diff --git ", Quote(Cat("a/", old_path)), " ", Quote(Cat("b/", path)), "\n");
}

// The tab tells a reader where a name with a space ends.
std::string Label(std::string_view prefix, std::string_view path, const Side& side) {
  if (side.mode == 0) return "/dev/null";
  return Cat(Quote(Cat(prefix, path)), path.find(' ') != std::string_view::npos ? "\t" : "");
}

std::string ObjectId(const Side& side) {
  if (side.mode == 0) return std::string(40, '0');
  const std::string header = Cat("blob ", side.content.size()) + '\0';
  return Digest(Digest::Kind::kSha1).Add(header).Add(side.content).Finish();
}

bool IsBinary(std::string_view content) { return content.find('\0') != std::string_view::npos; }

bool IsControl(unsigned char byte) { return byte < 0x20 && (byte < '\t' || byte > '\r'); }

// A shell skips NULs, so they do not count. A tenth of compressed or random data is control bytes.
bool IsMostlyText(std::string_view content) {
  if (!IsBinary(content) || content.starts_with("#!")) return true;
  const size_t nuls = std::ranges::count(content, '\0');
  const size_t others = content.size() - nuls;
  return others > 0 && (std::ranges::count_if(content, IsControl) - nuls) * 20 <= others;
}

// What a reviewer is shown of a new version. A shell runs any file whose first line is text, so
// padding a script with noise must not hide it.
std::string_view ReadablePart(std::string_view before, std::string_view after) {
  constexpr size_t kShownBytes = 4096;
  if (IsMostlyText(after)) return after;
  if (!before.empty() && !IsBinary(before)) return after.substr(0, before.size() + kShownBytes);
  const std::string_view first_line = after.substr(0, after.find('\n'));
  const bool starts_as_text =
      IsValidUtf8(first_line) && std::ranges::none_of(first_line, IsControl);
  return after.substr(0, starts_as_text ? kShownBytes : 0);
}

std::string ModeLines(const Side& before, const Side& after) {
  if (before.mode == 0) return absl::StrFormat("new file mode %o\n", after.mode);
  if (after.mode == 0) return absl::StrFormat("deleted file mode %o\n", before.mode);
  if (before.mode == after.mode) return "";
  return absl::StrFormat("old mode %o\nnew mode %o\n", before.mode, after.mode);
}

absl::Status AppendSection(const std::string& path, const Side& before, const Side& after,
                           PatchStyle style, RenderedFile& patch) {
  patch.text += FirstLine(path, path) + ModeLines(before, after);
  const bool same_content = before.content == after.content;
  if (same_content && before.mode != 0 && after.mode != 0) return absl::OkStatus();
  patch.text += Cat("index ", ObjectId(before), "..", ObjectId(after),
                    before.mode == after.mode ? absl::StrFormat(" %o\n", after.mode) : "\n");
  if (same_content) return absl::OkStatus();

  if (style == PatchStyle::kExact && (IsBinary(before.content) || IsBinary(after.content))) {
    ASSIGN_OR_RETURN(const std::string forward, BinaryHunk(after.content));
    ASSIGN_OR_RETURN(const std::string reverse, BinaryHunk(before.content));
    patch.text += Cat("GIT binary patch\n", forward, reverse);
    patch.binary = true;
    return absl::OkStatus();
  }
  const std::string_view old_text =
      IsMostlyText(before.content) ? std::string_view(before.content) : "";
  const std::string_view new_text = ReadablePart(before.content, after.content);
  if (IsBinary(before.content) || IsBinary(after.content)) {
    const bool is_cut = !new_text.empty() && new_text.size() < after.content.size();
    patch.text +=
        Cat("Binary file: ", FormatBytes(before.content.size()), " before, ",
            FormatBytes(after.content.size()), " after",
            is_cut ? Cat("; only its first ", FormatBytes(new_text.size()), " shown") : "", "\n");
    patch.binary = true;
    if (old_text == new_text) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Hunks hunks, TextHunks(old_text, new_text));
  patch.text +=
      Cat("--- ", Label("a/", path, before), "\n+++ ", Label("b/", path, after), "\n", hunks.text);
  patch.added_lines += hunks.added_lines;
  patch.removed_lines += hunks.removed_lines;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RenderedFile> RenderFilePatch(const store::FileChange& file, const Blobs& blobs,
                                             PatchStyle style) {
  RenderedFile patch;
  if (!file.old_path().empty()) {
    // The patch would not show a difference, so there must be none.
    if (file.before().SerializeAsString() != file.after().SerializeAsString()) {
      return Error(ErrorCode::kStoreError,
                   "the stored change is damaged: a rename alters its file.");
    }
    patch.text = Cat(FirstLine(file.old_path(), file.path()), "similarity index 100%\nrename from ",
                     Quote(file.old_path()), "\nrename to ", Quote(file.path()), "\n");
    return patch;
  }
  ASSIGN_OR_RETURN(const Side before, Load(file.before(), blobs));
  ASSIGN_OR_RETURN(const Side after, Load(file.after(), blobs));
  // Git writes a change between a file and a link as a deletion and an addition.
  if (before.mode != 0 && after.mode != 0 &&
      (before.mode == kGitLink) != (after.mode == kGitLink)) {
    RETURN_IF_ERROR(AppendSection(file.path(), before, Side(), style, patch));
    RETURN_IF_ERROR(AppendSection(file.path(), Side(), after, style, patch));
  } else {
    RETURN_IF_ERROR(AppendSection(file.path(), before, after, style, patch));
  }
  return patch;
}

absl::StatusOr<std::string> PatchDigest(const store::ChangeSet& change, const Blobs& blobs) {
  Digest digest;
  for (const store::FileChange& file : change.files()) {
    ASSIGN_OR_RETURN(const RenderedFile patch, RenderFilePatch(file, blobs, PatchStyle::kExact));
    digest.Add(patch.text);
  }
  return digest.Finish();
}

absl::Status VerifyChange(const store::ChangeSet& change, const Blobs& blobs) {
  ASSIGN_OR_RETURN(const std::string digest, PatchDigest(change, blobs));
  if (digest == change.patch_sha256()) return absl::OkStatus();
  return Error(ErrorCode::kStoreError,
               "the stored change no longer matches its recorded digest. "
               "`transom exec --from ID -- true` exports it again.");
}

std::string_view ChangeKind(const store::FileChange& file) {
  if (!file.old_path().empty()) return "renamed";
  if (!file.has_before()) return "added";
  return file.has_after() ? "modified" : "deleted";
}

}  // namespace transom
