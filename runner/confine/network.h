#pragma once

#include "common/status.h"
#include "common/unique_fd.h"

namespace transom::runner {

// Starts the network namespace's own loopback, its only interface.
absl::Status BringUpLoopback();

// Makes the sandbox's network namespace before its plan has come, since that is the slowest step.
// If this host does not allow it so early, it returns false, and the inner namespaces get one.
bool EnterOwnNetworkEarly();

// Non-blocking. Whoever holds it can only accept what this namespace's processes send.
absl::StatusOr<UniqueFd> ListenOnBrokeredPort();

}  // namespace transom::runner
