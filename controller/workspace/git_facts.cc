#include "controller/workspace/git_facts.h"

#include <algorithm>
#include <deque>

#include "common/paths.h"
#include "controller/workspace/git_ignores.h"

namespace transom {

ExporterBrief FactsForExport(const CopySurvey& survey) {
  ExporterBrief brief;
  runner::ExportFacts& facts = brief.facts;
  std::deque<std::string> nested;
  std::vector<std::string_view> tracked;
  facts.mutable_withheld()->Assign(survey.listing.withheld.begin(), survey.listing.withheld.end());
  size_t unread = survey.listing.repositories.size();
  for (const GitRepository& repository : survey.repositories) {
    if (repository.has_damaged_index) facts.set_tracked_unknown(true);
    if (repository.prefix.empty()) --unread;
    for (const GitIndexEntry& entry : repository.index.entries) {
      tracked.emplace_back(repository.path.empty()
                               ? entry.path
                               : nested.emplace_back(JoinPath(repository.path, entry.path)));
    }
    if (!repository.path.empty()) continue;
    facts.set_prefix(repository.prefix);
    for (OuterIgnoreFile& file : OuterIgnoreFiles(survey, repository)) {
      auto& rules = *facts.add_outer_ignores();
      rules.set_folder(std::move(file.folder));
      rules.set_content(std::move(file.content));
    }
  }
  if (unread > 0) facts.set_tracked_unknown(true);
  if (!std::ranges::is_sorted(tracked)) std::ranges::sort(tracked);
  for (const std::string_view path : tracked) brief.tracked.append(path).push_back('\0');
  facts.set_has_tracked_file(!tracked.empty());
  return brief;
}

}  // namespace transom
