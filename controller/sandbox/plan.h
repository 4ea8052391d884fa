#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/policy/environment.h"
#include "controller/policy/policy.h"
#include "transom/runner/link.pb.h"

// Planning decides all that a sandbox will see. It reads the host and changes nothing.
namespace transom {

// One run's copy of a workspace, as host paths.
struct CopyFolders {
  std::vector<std::string> layers;  // The snapshot, top first.
  std::string upper;                // Takes every write to the workspace.
  std::string facts;                // A file that holds runner::ExportFacts.
  std::string scratch;              // Holds each of kScratchFolders.
};
inline constexpr const char* kScratchFolders[] = {"work", "tmp", "var-tmp", "home"};

struct SandboxSpec {
  const Policy* policy = nullptr;
  const Environment* host_environment = nullptr;
  std::string source;  // The real workspace.
  CopyFolders copy;
  std::string home;                        // The user's; no mount may hold it.
  std::vector<std::string> private_paths;  // Covered wherever a mount would show them.
};

// Where the copy of `source` appears inside.
std::string WorkspaceMountPoint(const Policy& policy, const std::string& source);

// Fails with kBadPolicy for a mount that is missing or would show the home folder.
absl::StatusOr<runner::Plan> PlanSandbox(const SandboxSpec& spec);

runner::Plan PlanExport(const CopyFolders& copy, uint64_t max_file_bytes);

}  // namespace transom
