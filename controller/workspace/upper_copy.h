#pragma once

#include <string>

#include "common/status.h"

namespace transom {

// Copies the quiet upper layer `from` into the empty folder `to`, with its whiteouts and the
// attributes that mark opaque and renamed folders. Sockets and FIFOs are dropped.
absl::Status CopyUpperLayer(const std::string& from, const std::string& to);

}  // namespace transom
