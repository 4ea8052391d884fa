#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace transom {

// The only modes that a patch records.
inline constexpr uint32_t kGitFile = 0100644;
inline constexpr uint32_t kGitExecutable = 0100755;
inline constexpr uint32_t kGitLink = 0120000;

// 0 for anything but a regular file or a link.
constexpr uint32_t GitModeOf(mode_t mode) {
  if (S_ISLNK(mode)) return kGitLink;
  if (!S_ISREG(mode)) return 0;
  return (mode & S_IXUSR) != 0 ? kGitExecutable : kGitFile;
}

}  // namespace transom
