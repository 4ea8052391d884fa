#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/layers/stamps.h"
#include "controller/policy/policy.h"
#include "controller/sandbox/harness_calls.h"
#include "controller/workspace/snapshot.h"

// Whether a prepare stage did what it may. Each failure is kPrepareFailed.
namespace transom {

absl::Status JudgeStageEnd(const CommandEnd& end, const PreparePolicy& policy);

struct InstalledPaths {
  PathSet roots;
  std::vector<std::string> self_ignoring;  // New folders that only their own .gitignore ignores.
};
// Of a stage that made `change` to `source`, which is the snapshot of `run`. Blocks.
absl::StatusOr<InstalledPaths> JudgeStageChange(const store::ChangeSet& change,
                                                const Snapshot& source, const store::Run& run);

// Adds what the proxy refused, and the end of the command's output.
absl::Status WithStageDetails(const absl::Status& failure, const std::set<std::string>& problems,
                              std::string_view output);

// The first few, on one line.
std::string NamePaths(const std::vector<std::string>& paths);

}  // namespace transom
