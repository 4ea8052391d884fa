#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"

// The patches that a model gives to apply_patch. Nothing here touches the file system.
namespace transom {

struct HunkLine {
  enum class Kind : uint8_t { kContext, kRemoved, kAdded };
  Kind kind = Kind::kContext;
  std::string text;
  std::string ending;  // "\n", "\r\n", or empty after "\ No newline at end of file".
};

struct Hunk {
  // How many lines of the old file are said to come before it. Models often miscount.
  std::optional<size_t> position;
  // Lines to find, in order, on the way to it.
  std::vector<std::string> anchors;
  bool at_end = false;
  std::vector<HunkLine> lines;
};

struct FilePatch {
  enum class Action : uint8_t { kAdd, kDelete, kUpdate, kMove, kCopy };
  Action action = Action::kUpdate;
  std::string path;      // As written, less git's "a/" or "b/". Not checked in any way.
  std::string new_path;  // For kMove and kCopy.
  std::optional<bool> executable;
  bool is_link = false;  // The hunks are about a link's target, not the file it leads to.
  std::vector<Hunk> hunks;
};

// Reads a "*** Begin Patch" envelope or a unified diff, plain or git's. An error tells the model
// what to change.
absl::StatusOr<std::vector<FilePatch>> ParsePatch(std::string_view patch);

// Every path that ParsePatch finds, once each, the targets of moves and copies included.
absl::StatusOr<std::vector<std::string>> PathsInPatch(std::string_view patch);

}  // namespace transom
