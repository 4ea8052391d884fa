#include "controller/broker/warm_up.h"

#include <system_error>

#include "controller/audit/credential_shapes.h"
#include "controller/sandbox/system_plan.h"
#include "controller/toolchains/outward_links.h"
#include "controller/workspace/digest.h"

namespace transom {

std::future<void> WarmUpForRun() try {
  // In the order in which the run asks for them.
  return std::async(std::launch::async, [] {
    Sha256("");
    for (const char* folder : {"/usr/bin", "/usr/sbin"}) OutwardLinks(folder, SystemFolders());
    FindCredentialShapes("long enough to be searched");
  });
} catch (const std::system_error&) {
  return {};
}

}  // namespace transom
