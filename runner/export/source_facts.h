#pragma once

#include <set>
#include <string>
#include <string_view>

#include "common/gitignore/ignore_rules.h"
#include "common/status.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// What the controller knew of the source tree. Paths are relative to the workspace.
class SourceFacts {
 public:
  static absl::StatusOr<SourceFacts> Load(const ExportJob& job);

  // Whether git tracks `path` or anything beneath it.
  bool Tracks(const std::string& path) const;
  bool tracked_unknown() const { return facts_.tracked_unknown(); }
  bool IsWithheld(const std::string& path) const { return withheld_.contains(path); }

  // Ignore rules are written from the repository's root, which may lie above the workspace.
  std::string FromRepositoryRoot(std::string_view path) const;
  IgnoreRules OuterRules() const;

 private:
  ExportFacts facts_;
  std::set<std::string> withheld_;
  std::string_view tracked_file_;                  // Mapped for as long as the exporter lives.
  mutable std::vector<std::string_view> tracked_;  // Filled at the first question.
};

}  // namespace transom::runner
