#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "transom/runner/link.pb.h"

// How a run's copy of the workspace is mounted, for its sandbox and for its exporter.
namespace transom {

// One run's copy of a workspace, as host paths.
struct CopyFolders {
  std::vector<std::string> layers;  // The snapshot, top first.
  std::string upper;                // Takes every write to the workspace.
  std::string facts;                // A file that holds runner::ExportFacts.
  std::string tracked;              // The file that those facts may name.
  std::string scratch;              // Holds each of kScratchFolders.

  // With these, the run has a whole tree of its own in place of an overlay and `upper`.
  std::string plain;
  std::string stamps;
};
inline constexpr const char* kScratchFolders[] = {"work", "tmp", "var-tmp", "home"};

// Adds the one mount that shows the copy at `target`.
runner::Mount& AddCopy(runner::Plan& plan, const CopyFolders& copy, const std::string& target);

// A sandbox with nothing but the copy, to see whether it can be mounted.
runner::Plan PlanTrial(const CopyFolders& copy);

runner::Plan PlanExport(const CopyFolders& copy, uint64_t max_file_bytes);

}  // namespace transom
