#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "common/status.h"
#include "controller/async/task.h"
#include "controller/sandbox/launcher.h"
#include "controller/sandbox/plan.h"
#include "controller/store/store.h"
#include "controller/workspace/blobs.h"
#include "controller/workspace/plain_trim.h"
#include "controller/workspace/snapshot.h"

namespace transom {

// What to make a run's copy from, and who is watching.
struct CopyOrder {
  const Snapshot* snapshot = nullptr;
  std::function<void(const CopyProgress&)> on_progress;
  std::stop_token stop;
  uint64_t max_growth_bytes = UINT64_MAX;  // See CopyBounds.
};

class RunFiles;
class TreeCopier;

struct ExportOrder {
  const Snapshot* snapshot = nullptr;
  const store::Run* run = nullptr;               // Only its terms are read, which never change.
  const std::vector<Secret>* secrets = nullptr;  // From SecretsToFlag.
  // For a run that goes on: takes the blobs, and has a copy of the upper layer if there is one.
  const RunFiles* into = nullptr;
  std::stop_token stop;
  Launcher::Early* exporter = nullptr;
};

// The folder of one run. Whoever works on the run holds its lock.
class RunFiles {
 public:
  RunFiles(const Store& store, const std::string& id) : folder_(store.RunFolder(id)) {}
  // Any other folder that is laid out so.
  explicit RunFiles(std::string folder) : folder_(std::move(folder)) {}

  // Makes an empty upper layer, and returns the exclusive lock.
  absl::StatusOr<UniqueFd> Create() const;

  // LOCK_SH or LOCK_EX. Fails with kConflict if another process is using the run.
  absl::StatusOr<UniqueFd> TryLock(int operation) const;

  // The sandbox of a killed controller may take a moment to finish moving a folder.
  void AwaitSandboxEnd() const;

  absl::Status WriteBrief(const ExporterBrief& brief) const;
  absl::StatusOr<ExporterBrief> ReadBrief() const;

  // These take an `earlier` run of either mode, and block. A plain copy may start from none, or
  // from this run's own upper layer. It appears whole or not at all.
  absl::Status FillUpperLayer(const RunFiles& earlier, const CopyOrder& order) const;
  absl::Status MakePlainCopy(const RunFiles* earlier, const CopyOrder& order) const;
  bool IsPlainCopy() const;

  // An exact copy of the other's upper layer, or of what was touched in its plain copy. The latter
  // is then as TrimPlainCopy leaves one. Blocks.
  absl::Status TakeChangesOf(const RunFiles& other, const Snapshot& snapshot,
                             TreeCopier& copier) const;

  // Replace swaps the quiet copy and scratch folders for those that were made in Replacement, which
  // gets the old ones. After a kill in between, RemoveAllButCopy leaves the old copy or the new.
  RunFiles Replacement() const { return RunFiles(PathOf("checkpoints/next")); }
  absl::Status Replace() const;

  std::string WorkspaceFolder() const { return PathOf(IsPlainCopy() ? "tree" : "upper"); }
  std::string scratch() const { return PathOf("scratch"); }
  std::string checkpoints() const { return PathOf("checkpoints"); }
  CopyFolders Folders(const Snapshot& snapshot) const;
  Blobs blobs() const;

  // The copy must be quiet.
  Task<absl::StatusOr<store::ChangeSet>> Export(Launcher* launcher, ExportOrder order) const;

  // Frees what a plain copy shares with the snapshot. Only once the run is stored as finished,
  // since it cannot be exported again.
  absl::Status TrimPlainCopy(const Snapshot& snapshot) const;

  // The scratch folders, the checkpoints, and the blobs of an export that did not finish.
  absl::Status RemoveAllButCopy() const;
  absl::Status RemoveAll() const;

 private:
  std::string PathOf(std::string_view name) const;
  StoredPlainCopy PlainCopy(const Snapshot& snapshot) const;
  bool IsUntouched() const;

  std::string folder_;
};

}  // namespace transom
