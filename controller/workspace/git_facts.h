#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/workspace/source_walk.h"
#include "transom/runner/link.pb.h"

namespace transom {

struct GitFacts {
  runner::ExportFacts for_export;
  // For each index file inside the workspace, its entries that the copy will lack.
  std::map<std::string, std::vector<std::string>> withheld_by_index;
  std::vector<std::string> unreadable_indexes;
};

// Reads the indexes of the repositories in and around `workspace`, and the ignore rules that lie
// outside its tree. It runs no git and reads no repository's configuration. `user_ignore_file` is
// the user's own list, which may be missing.
GitFacts ReadGitFacts(const std::string& workspace, const SourceListing& listing,
                      const std::string& user_ignore_file);

// Sets skip-worktree on `paths`, so that git does not take the missing files for deleted.
absl::Status MarkSkipWorktree(const std::string& index_file, const std::vector<std::string>& paths);

}  // namespace transom
