#include "runner/confine/network.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "common/brokered_port.h"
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

absl::StatusOr<UniqueFd> ListenOnBrokeredPort() {
  UniqueFd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(kBrokeredPort),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return ErrnoError(errno, "cannot listen on the private loopback");
  }
  return listener;
}

}  // namespace transom::runner
