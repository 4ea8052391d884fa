#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/gitignore/glob.h"
#include "common/status.h"

namespace transom::runner {

// A tool's `glob` argument, read as ripgrep does: gitignore syntax with `{a,b}`, and a leading `!`
// to leave matches out. An empty one takes everything.
class FileFilter {
 public:
  static absl::StatusOr<FileFilter> Parse(std::string_view glob);

  // A glob with a slash may start from the workspace or from `start`, the folder being walked.
  bool Takes(std::string_view path, std::string_view start, bool is_folder) const;

 private:
  struct Choice {
    Glob glob;
    bool anchored = false;
    bool folders_only = false;
  };
  std::vector<Choice> choices_;
  bool negated_ = false;
};

// Files and folders that a walk passed over.
struct Skipped {
  uint64_t ignored = 0;
  uint64_t unreadable = 0;

  // Sentences for a result, each after a space. Ignored paths are worth one only if nothing was
  // found.
  std::string Describe(bool found_nothing) const;
};

// Visits all but folders beneath the folder `start`, in name order, until `visit` returns false.
// It follows no link, and leaves out ".git" and what git would ignore, unless `start` is itself
// ignored. Paths are from `root`, and modes have only the type.
using Visitor = std::function<bool(const std::string& path, mode_t mode)>;
Skipped Walk(int root, const std::string& start, const FileFilter& filter, const Visitor& visit);

}  // namespace transom::runner
