#include "controller/demo/loopback.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

namespace transom {
namespace {

sockaddr_in LoopbackAddress(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

absl::StatusOr<LoopbackListener> ListenOnLoopback() {
  UniqueFd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in address = LoopbackAddress(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (!fd.valid() || bind(fd.get(), generic, size) != 0 || listen(fd.get(), SOMAXCONN) != 0 ||
      getsockname(fd.get(), generic, &size) != 0) {
    return ErrnoError(errno, "listen on 127.0.0.1");
  }
  return LoopbackListener{std::move(fd), ntohs(address.sin_port)};
}

absl::StatusOr<UniqueFd> ConnectToLoopback(uint16_t port) {
  UniqueFd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = LoopbackAddress(port);
  if (!fd.valid() ||
      connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return ErrnoError(errno, Cat("connect to 127.0.0.1:", port));
  }
  return fd;
}

bool WaitForInput(int fd, int timeout_ms, int stop) {
  std::array<pollfd, 2> watched = {{{.fd = fd, .events = POLLIN}, {.fd = stop, .events = POLLIN}}};
  const auto ready = TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), timeout_ms));
  return ready > 0 && watched[1].revents == 0;
}

}  // namespace transom
