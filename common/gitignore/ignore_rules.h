#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace transom {

// Patterns in gitignore syntax, from any number of files. Copies are cheap, so a walk can give each
// folder its own. Patterns may be hostile: no match takes more than pattern length times path
// length.
class IgnoreRules {
 public:
  // Adds the lines of a file that sits in `folder` ("" for the root). Later rules beat earlier
  // ones.
  void Add(std::string_view folder, std::string_view content);

  // Whether the last rule that matches `path` itself ignores it. A walk stops at ignored folders,
  // so parents are not examined.
  bool Matches(std::string_view path, bool is_folder) const;

  // As Matches, but also true beneath an ignored folder.
  bool MatchesOrParent(std::string_view path, bool is_folder) const;

 private:
  struct File;
  std::vector<std::shared_ptr<const File>> files_;
};

}  // namespace transom
