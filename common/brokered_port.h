#pragma once

#include <cstdint>

namespace transom {

// The port of a sandbox's own loopback on which the controller answers, if it brokers anything.
// It is below those that the kernel hands out, and no common program's.
inline constexpr uint16_t kBrokeredPort = 28713;

}  // namespace transom
