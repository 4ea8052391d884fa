#pragma once

#include <string>
#include <vector>

#include "common/status.h"
#include "transom/runner/link.pb.h"

// What a plan lets a sandbox write beside its workspace, and what it takes to start a sandbox on
// folders that another has written.
namespace transom {

struct WrittenFolder {
  std::string name;  // The same for one place inside, in any plan.
  std::string target;
  std::string path;  // From the run's scratch folder.
};
std::vector<WrittenFolder> WrittenFolders(const runner::Plan& plan, const std::string& scratch);

// A command cannot move a mount, but it can move a folder above one. A sandbox that started on
// such files would have its mounts, and the covers over secrets, in the wrong places. This fails
// with kConflict if so. `copy` is a quiet copy of what was written at `target`.
absl::Status RequireMountsInPlace(const runner::Plan& plan, const std::string& target,
                                  const std::string& copy);

// Takes out the steps that made files and links in those folders. A copy has them already, as
// commands left them. With a `target`, it is only for the folder there.
void DropStepsThatWrite(runner::Plan& plan, const std::string& scratch,
                        std::string_view target = "");

}  // namespace transom
