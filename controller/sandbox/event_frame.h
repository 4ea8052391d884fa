#pragma once

#include <string_view>

#include "common/status.h"
#include "transom/runner/link.pb.h"

namespace transom {

// Decodes the body of a runner's frame, in about as much memory as the frame has bytes.
absl::StatusOr<runner::Event> DecodeEvent(std::string_view body);

}  // namespace transom
