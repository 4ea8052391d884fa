#pragma once

#include <cstdint>

#include "common/status.h"
#include "common/unique_fd.h"

namespace transom {

// A non-blocking socket that listens on 127.0.0.1, at a port that the kernel chose.
struct LoopbackListener {
  UniqueFd socket;
  uint16_t port = 0;
};

absl::StatusOr<LoopbackListener> ListenOnLoopback();
absl::StatusOr<UniqueFd> ConnectToLoopback(uint16_t port);

// Waits until `fd` has input or a connection. False on a time-out, or once `stop` is readable.
bool WaitForInput(int fd, int timeout_ms, int stop = -1);

}  // namespace transom
