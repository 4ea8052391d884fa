#include "controller/broker/stage_verdict.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/paths.h"
#include "common/text.h"

namespace transom {
namespace {

absl::Status StageFailed(std::string_view what) {
  return Error(ErrorCode::kPrepareFailed, Cat("the prepare command ", what));
}

// A new .gitignore may ignore itself, as a virtual environment's does. Among the project's own
// files, it would keep the model's new ones out of the diff.
bool IsRuleForOldFolder(std::string_view path, const store::SnapshotIndex& source) {
  if (NameOf(path) != ".gitignore") return false;
  const auto has = [&source](std::string_view wanted) {
    return std::ranges::any_of(source.entries(),
                               [&](const auto& one) { return one.path() == wanted; });
  };
  return !has(path) && (ParentOf(path).empty() || has(ParentOf(path)));
}

}  // namespace

std::string NamePaths(const std::vector<std::string>& paths) {
  constexpr size_t kMostNamed = 20;
  const size_t named = std::min(paths.size(), kMostNamed);
  const auto add = [](std::string* text, const std::string& path) { *text += OneLine(path, 200); };
  return Cat(absl::StrJoin(paths.begin(), paths.begin() + static_cast<ptrdiff_t>(named), ", ", add),
             named == paths.size() ? "" : Cat(" and ", paths.size() - named, " more"));
}

absl::Status JudgeStageEnd(const CommandEnd& end, const PreparePolicy& policy) {
  if (end.timed_out) {
    return StageFailed(Cat("was stopped after ", absl::FormatDuration(policy.timeout),
                           ". Raise prepare.timeout to allow more."));
  }
  if (!end.limit_notes.empty()) {
    return StageFailed(Cat("met a limit: ", absl::StrJoin(end.limit_notes, " ")));
  }
  if (!end.spawn_error.empty()) return StageFailed(Cat("did not start: ", end.spawn_error));
  return end.code == 0 ? absl::OkStatus() : StageFailed(Cat("exited with ", end.code, "."));
}

absl::StatusOr<PathSet> InstalledPaths(const store::ChangeSet& change, const Snapshot& source) {
  const auto index = source.Index();
  if (!index) return absl::DataLossError("the snapshot's index is damaged");
  PathSet roots;
  std::vector<std::string> refused;
  for (const store::FileChange& file : change.files()) {
    if (!file.old_path().empty()) refused.push_back(file.old_path());
    refused.push_back(file.path());
  }
  for (const store::LeftOut& entry : change.left_out()) {
    if (entry.reason() == "empty_folder") continue;
    const std::string path(absl::StripSuffix(entry.path(), "/"));
    const bool is_ignored = entry.reason() == "ignored" || entry.reason() == "withheld";
    if (is_ignored && !IsRuleForOldFolder(path, *index)) {
      roots.insert(path);
    } else {
      refused.push_back(entry.path());
    }
  }
  if (refused.empty()) return roots;
  return StageFailed(
      Cat("may change only ignored paths and its home, but it changed ", NamePaths(refused),
          ". Add them to .gitignore, or use a command that leaves them alone, such as `npm ci`."));
}

absl::Status WithStageDetails(const absl::Status& failure, const std::set<std::string>& problems,
                              std::string_view output) {
  constexpr size_t kShownLines = 15;
  if (CodeOf(failure) != ErrorCode::kPrepareFailed) return failure;
  std::string message(MessageOf(failure));
  for (const std::string& problem : problems) message += Cat("\nProxy: ", OneLine(problem, 500));
  const std::vector<absl::string_view> lines =
      absl::StrSplit(ToAbsl(output), '\n', absl::SkipWhitespace());
  for (const absl::string_view line : std::span(lines).last(std::min(lines.size(), kShownLines))) {
    message += Cat("\n| ", OneLine(FromAbsl(line), 300));
  }
  return Error(ErrorCode::kPrepareFailed, message);
}

}  // namespace transom
