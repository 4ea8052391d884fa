#pragma once

#include <optional>
#include <string>

#include "common/layers/stamps.h"
#include "controller/workspace/snapshot.h"

// What prepare stages have installed, kept beside a tree's snapshots. `folder` holds all snapshots,
// and `key` stands for all that the stage's result depends on. Everything here blocks.
namespace transom {

// `source` with an installation of that key on top, if there is one that fits it: the workspace's
// own files, at the paths that the stage wrote, must be as they were.
absl::StatusOr<std::optional<Snapshot>> FindPrepared(const std::string& folder,
                                                     const Snapshot& source,
                                                     const std::string& key);

struct NewInstallation {
  std::string key;
  PathSet roots;      // The layer holds these paths and the folders above them.
  std::string draft;  // A folder in the state folder, with `tree` and `saved`. It is moved.
};
absl::StatusOr<Snapshot> AddPrepared(const std::string& folder, const Snapshot& source,
                                     const NewInstallation& installation);

// The id of the one that was used last, among those of the same tree as the snapshot `id`, or "".
std::string LatestInstallation(const std::string& folder, const std::string& id);

}  // namespace transom
