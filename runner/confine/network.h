#pragma once

#include "common/status.h"

namespace transom::runner {

// Starts the network namespace's own loopback, its only interface.
absl::Status BringUpLoopback();

}  // namespace transom::runner
