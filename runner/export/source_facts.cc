#include "runner/export/source_facts.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"

namespace transom::runner {

absl::StatusOr<SourceFacts> SourceFacts::Load(const ExportJob& job) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFileAt(AT_FDCWD, job.facts(), INT_MAX));
  SourceFacts source;
  if (!source.facts_.ParseFromString(bytes)) return absl::DataLossError("the snapshot is damaged");
  source.withheld_ = {source.facts_.withheld().begin(), source.facts_.withheld().end()};
  if (source.facts_.has_tracked_file()) {
    ASSIGN_OR_RETURN(const UniqueFd file, OpenAt(AT_FDCWD, job.tracked(), O_RDONLY));
    const off_t size = lseek(file.get(), 0, SEEK_END);
    void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (mapped == MAP_FAILED) return ErrnoError(errno, "cannot read the list of tracked files");
    source.tracked_file_ = {static_cast<const char*>(mapped), static_cast<size_t>(size)};
  }
  return source;
}

bool SourceFacts::Tracks(const std::string& path) const {
  if (tracked_.empty()) {
    tracked_.assign(facts_.tracked().begin(), facts_.tracked().end());
    for (const absl::string_view each :
         absl::StrSplit(ToAbsl(tracked_file_), '\0', absl::SkipEmpty())) {
      tracked_.push_back(FromAbsl(each));
    }
  }
  if (std::binary_search(tracked_.begin(), tracked_.end(), path)) return true;
  const std::string folder = path + "/";
  const auto next = std::lower_bound(tracked_.begin(), tracked_.end(), folder);
  return next != tracked_.end() && next->starts_with(folder);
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
