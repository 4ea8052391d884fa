#include "common/identity.h"

#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <optional>

namespace transom {
namespace {

// Above the ranges that distributions give to accounts, subordinate ids and containers.
constexpr uid_t kDedicatedId = 1'900'000'000;
// A container maps only 65,536 ids.
constexpr uid_t kNobodyId = 65534;

// What `id` is in the parent user namespace, if it exists here at all.
std::optional<uint64_t> OuterId(const char* map_path, uid_t id) {
  std::ifstream map(map_path);
  uint64_t first = 0;
  uint64_t outer = 0;
  uint64_t count = 0;
  while (map >> first >> outer >> count) {
    if (id >= first && id - first < count) return outer + (id - first);
  }
  return std::nullopt;
}

HostIdentity ChooseIdentity() {
  const HostIdentity own{.uid = geteuid(), .gid = getegid()};
  if (own.uid != 0) return own;
  for (const uid_t id : {kDedicatedId, kNobodyId}) {
    if (OuterId("/proc/self/uid_map", id) && OuterId("/proc/self/gid_map", id)) {
      // Only the first user namespace maps every id.
      const bool machine_root = OuterId("/proc/self/uid_map", UINT32_MAX - 1).has_value();
      return {.uid = id, .gid = id, .from_root = true, .machine_root = machine_root};
    }
  }
  // Under `unshare -r`, id 0 is an ordinary user in disguise. Real root is never kept: taking an
  // id that does not exist fails, and nothing runs.
  if (OuterId("/proc/self/uid_map", 0).value_or(0) != 0) return own;
  return {.uid = kNobodyId, .gid = kNobodyId, .from_root = true};
}

}  // namespace

const HostIdentity& SandboxIdentity() {
  static const HostIdentity kIdentity = ChooseIdentity();
  return kIdentity;
}

}  // namespace transom
