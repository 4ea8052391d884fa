#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"
#include "common/unique_fd.h"

// File operations. Failures are ErrnoError statuses that name the path, and descriptors are
// close-on-exec. `dir` is a folder's descriptor or AT_FDCWD.
namespace transom {

absl::StatusOr<UniqueFd> OpenAt(int dir, const std::string& path, int flags, mode_t mode = 0);

// Opens a path beneath `dir` ("" is `dir` itself) and follows no link, in any component.
absl::StatusOr<UniqueFd> OpenBeneath(int dir, const std::string& path, int flags, mode_t mode = 0);

// Fails with EFBIG past `max_bytes`.
absl::StatusOr<std::string> ReadAll(int fd, size_t max_bytes);
absl::StatusOr<std::string> ReadFileAt(int dir, const std::string& path, size_t max_bytes);

// As ReadFileAt, for a hostile tree: it follows no link and takes regular files only.
absl::StatusOr<std::string> ReadFileBeneath(int dir, const std::string& path, size_t max_bytes);

absl::StatusOr<std::string> ReadLinkAt(int dir, const std::string& path);

absl::Status WriteAll(int fd, std::string_view bytes);

// Creates or truncates.
absl::Status WriteFileAt(int dir, const std::string& path, std::string_view bytes,
                         mode_t mode = 0600);

// The names in a folder, sorted by bytes, without "." and "..".
absl::StatusOr<std::vector<std::string>> ListFolder(int dir);

// The same, each with its type bits of st_mode, or 0 where the file system does not say.
absl::StatusOr<std::vector<std::pair<std::string, mode_t>>> ListFolderWithTypes(int dir);

// Like `mkdir -p`.
absl::Status MakeFolders(const std::string& path, mode_t mode);

// Removes a file or a tree of any depth and any permissions, following no link. A missing one is
// not an error.
absl::Status RemoveTree(int dir, const std::string& path);

// flock(2) on a folder, held until the descriptor closes. With LOCK_NB it fails with EWOULDBLOCK.
absl::StatusOr<UniqueFd> LockFolder(const std::string& path, int operation);

// Absolute, with links resolved.
absl::StatusOr<std::string> RealPath(const std::string& path);

int64_t Nanoseconds(const timespec& time);

}  // namespace transom
