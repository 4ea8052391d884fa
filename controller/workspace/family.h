#pragma once

#include <fcntl.h>

#include <string>
#include <string_view>

#include "common/files.h"
#include "common/paths.h"
#include "controller/workspace/digest.h"

// The snapshots of one tree are a family, in <folder>/<family>/<name>/. <family>/latest names the
// newest. The family's lock is held to add or remove a member, of which there are three kinds:
//
// - A copy holds `tree`, `index` (written last) and, for a second layer, `base`.
// - An installation holds the layer `tree`, the folder `saved`, and `terms`.
// - A prepared snapshot holds only `base`, which names a copy, and `installed`.
namespace transom {

// Where it cannot be read, one that matches no other.
inline std::string BootId() {
  return ReadFileAt(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64).value_or(RandomId());
}

// Empty if there is no such file.
inline std::string ReadMemberName(const std::string& folder, std::string_view file) {
  return ReadFileAt(AT_FDCWD, JoinPath(folder, file), 64).value_or("");
}

}  // namespace transom
