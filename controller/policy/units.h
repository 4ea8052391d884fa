#pragma once

#include <cstdint>
#include <string_view>

#include "absl/time/time.h"
#include "common/status.h"

namespace transom {

// "90s", "2m", "1h30m", "30d", or a number of seconds. Positive and finite.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

// "64KiB", "4 GB", "512m", or a number of bytes.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

}  // namespace transom
