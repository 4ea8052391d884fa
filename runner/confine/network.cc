#include "runner/confine/network.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "common/unique_fd.h"
#include "runner/confine/diagnosis.h"

namespace transom::runner {

absl::Status BringUpLoopback() {
  const UniqueFd handle(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", sizeof "lo");
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  if (!handle.valid() || ioctl(handle.get(), SIOCSIFFLAGS, &request) != 0) {
    return StepError(Step::kIdentity, errno, "cannot start the private loopback");
  }
  return absl::OkStatus();
}

bool EnterOwnNetworkEarly() { return unshare(CLONE_NEWNET) == 0 && BringUpLoopback().ok(); }

}  // namespace transom::runner
