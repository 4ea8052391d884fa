#include "runner/export/source_facts.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "common/files.h"
#include "common/paths.h"

namespace transom::runner {

absl::StatusOr<SourceFacts> SourceFacts::Load(const std::string& file) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFileAt(AT_FDCWD, file, INT_MAX));
  SourceFacts source;
  if (!source.facts_.ParseFromString(bytes)) return absl::DataLossError("the snapshot is damaged");
  source.withheld_ = {source.facts_.withheld().begin(), source.facts_.withheld().end()};
  return source;
}

bool SourceFacts::Tracks(const std::string& path) const {
  const auto& tracked = facts_.tracked();
  if (std::binary_search(tracked.begin(), tracked.end(), path)) return true;
  const std::string folder = path + "/";
  const auto next = std::lower_bound(tracked.begin(), tracked.end(), folder);
  return next != tracked.end() && next->starts_with(folder);
}

std::string SourceFacts::FromRepositoryRoot(std::string_view path) const {
  return JoinPath(facts_.prefix(), path);
}

IgnoreRules SourceFacts::OuterRules() const {
  IgnoreRules rules;
  for (const auto& file : facts_.outer_ignores()) rules.Add(file.folder(), file.content());
  return rules;
}

}  // namespace transom::runner
