#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/policy/environment.h"
#include "controller/policy/policy.h"
#include "controller/sandbox/copy_plan.h"
#include "transom/runner/link.pb.h"

// Planning decides all that a sandbox will see. It reads the host and changes nothing.
namespace transom {

struct SandboxSpec {
  const Policy* policy = nullptr;
  const Environment* host_environment = nullptr;
  std::string source;     // The real workspace, or kNoSource.
  std::string directory;  // Where its copy goes. Empty is WorkspaceMountPoint.
  std::string image;      // The real path of sandbox.rootfs, if the caller has resolved it.
  CopyFolders copy;
  std::string home;                        // The user's; no mount may hold it.
  std::vector<std::string> private_paths;  // Covered wherever a mount would show them.
  // For a custom tool, which gets no copy: the host folder to show at kToolFolder. If it is "", the
  // empty `copy.upper` stands in. It is the operator's code, so it never runs in an image.
  std::optional<std::string> tool_files;
};

inline constexpr char kToolFolder[] = "/tool";
inline constexpr char kNoSource[] = "/nonexistent/workspace";

// Where the copy of `source` appears inside. `source` is empty for a run with no host folder.
std::string WorkspaceMountPoint(const Policy& policy, const std::string& source);

// Has the sandbox open the brokered port. `variables` replace any others of their names.
void OpenBrokeredPort(runner::Plan& plan, const Environment& variables);

// Fails with kBadPolicy for a mount that is missing, or would show a home folder, a credential
// folder or a socket.
absl::StatusOr<runner::Plan> PlanSandbox(const SandboxSpec& spec);

}  // namespace transom
