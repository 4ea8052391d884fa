#include "controller/cli/quittable_io.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "common/framing.h"

namespace transom::cli {

// Standard input may be a file, which epoll refuses, and is shared, so it must stay blocking.
std::optional<std::string> ReadUnlessQuit(int quit) {
  while (true) {
    std::array<pollfd, 2> watched = {
        {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = quit, .events = POLLIN}}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[1].revents != 0) return std::nullopt;
    std::string bytes(kChunkBytes, '\0');
    const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    bytes.resize(std::max<ssize_t>(count, 0));
    return bytes;
  }
}

// A pipe that polls as writable takes PIPE_BUF bytes without blocking.
int WriteUnlessQuit(int fd, std::string_view bytes, int quit) {
  const size_t step = lseek(fd, 0, SEEK_CUR) < 0 ? PIPE_BUF : bytes.size();
  while (!bytes.empty()) {
    std::array<pollfd, 2> watched = {
        {{.fd = fd, .events = POLLOUT}, {.fd = quit, .events = POLLIN}}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[0].revents == 0) return EPIPE;
    const ssize_t count = write(fd, bytes.data(), std::min(step, bytes.size()));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return errno;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return 0;
}

}  // namespace transom::cli
