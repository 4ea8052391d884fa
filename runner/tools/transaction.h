#pragma once

#include <sys/stat.h>

#include <span>
#include <string>

#include "common/status.h"

namespace transom::runner {

inline constexpr mode_t kNewFileMode = S_IFREG | 0644;

struct FileChange {
  std::string path;     // From the root, with no link before its last component.
  mode_t mode = 0;      // A regular file's or a link's; 0 removes the file.
  std::string content;  // For a link, its target.
};

// Makes all the changes or none. Content goes to temporary files first, and only renames touch the
// real names, so no file is ever seen half written. Missing folders are made. A file may take the
// place of a folder that the changes empty, and the reverse. Paths are distinct.
absl::Status CommitChanges(int root, std::span<const FileChange> changes);

}  // namespace transom::runner
