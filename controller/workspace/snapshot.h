#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "common/status.h"
#include "common/unique_fd.h"
#include "controller/policy/policy.h"
#include "controller/policy/secret.h"
#include "controller/workspace/exporter_brief.h"
#include "controller/workspace/layer_writer.h"
#include "transom/runner/link.pb.h"

namespace transom {

// An immutable copy of a workspace: one whole layer, and perhaps a second with what has changed
// since. A prepared one has what its stage installed on top. It cannot be removed while this object
// lives.
class Snapshot {
 public:
  // `folder` holds all snapshots.
  static absl::StatusOr<Snapshot> Open(const std::string& folder, const std::string& id);

  const std::string& id() const { return id_; }
  const std::vector<std::string>& layers() const { return layers_; }  // Top first.

  // The snapshot that it was prepared from, or its own id.
  const std::string& source_id() const { return source_id_; }
  bool is_prepared() const { return source_id_ != id_; }
  // What the stage wrote beside the workspace. Empty unless it is prepared.
  const std::string& saved_folders() const { return saved_folders_; }

  // Of the files that came from the workspace. Null if it cannot be read.
  std::shared_ptr<const store::SnapshotIndex> Index() const;

  // The progress of a copy of it that has yet to start.
  CopyProgress Totals() const;

  // The latest modification time of anything in it.
  int64_t NewestTimeNs() const;

  struct File {
    uint32_t git_mode = 0;  // 0 if the snapshot has no file or link there.
    std::string content;
  };
  // Follows no link. Fails with EFBIG past `max_bytes`.
  absl::StatusOr<File> Read(const std::string& path, size_t max_bytes) const;
  // Follows a few links at the path's end, and only within the snapshot.
  absl::StatusOr<File> ReadThroughLinks(std::string path, size_t max_bytes) const;

 private:
  std::string id_;
  std::vector<std::string> layers_;
  std::string source_id_;
  std::string source_folder_;
  std::string saved_folders_;
  std::vector<UniqueFd> locks_;  // One for each layer.
  UniqueFd prepared_lock_;
};

struct SnapshotRequest {
  std::string workspace;  // A real path.
  // For a tree that is not this user's own: the folder outside which its git may name nothing.
  std::string fence;
  std::string family;  // From FamilyNamed, for a tree with no lasting path. Usually empty.
  WorkspacePolicy policy;
  std::vector<std::string> private_paths;
  const std::vector<Secret>* keys = nullptr;  // A small file that holds one is hidden.
  std::vector<std::string> mount_points;      // From the workspace. Git must not notice them.
  std::string home;
  std::string user_ignore_file;
  std::function<void(const CopyProgress&)> on_progress;
  std::stop_token stop;
};

struct TakenSnapshot {
  Snapshot snapshot;
  ExporterBrief brief;
  std::vector<std::string> hidden;  // Sorted.
  std::vector<std::string> warnings;
};

std::string FamilyNamed(std::string_view name);

// Blocks. An unchanged tree reuses its last snapshot, and a changed one copies what changed.
absl::StatusOr<TakenSnapshot> TakeSnapshot(const std::string& folder,
                                           const SnapshotRequest& request);

// Removes the snapshots of the same tree as `id` that are not open, needed, or a part of one that
// is.
absl::Status RemoveUnusedSnapshots(const std::string& folder, const std::string& id,
                                   const std::function<bool(const std::string& id)>& is_needed);

// Removes the half-made snapshots that killed processes left.
absl::Status RemoveSnapshotDrafts(const std::string& folder);

}  // namespace transom
