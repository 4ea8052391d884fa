#pragma once

#include <string>

#include "common/status.h"
#include "controller/async/task.h"
#include "controller/sandbox/launcher.h"
#include "controller/sandbox/plan.h"
#include "controller/store/store.h"
#include "controller/workspace/blobs.h"
#include "controller/workspace/snapshot.h"

namespace transom {

// The folder of one run. Whoever works on the run holds its lock.
class RunFiles {
 public:
  RunFiles(const Store& store, const std::string& id) : folder_(store.RunFolder(id)) {}

  // Makes an empty copy, and returns the exclusive lock.
  absl::StatusOr<UniqueFd> Create() const;

  // LOCK_SH or LOCK_EX. Fails with kConflict if another process is using the run.
  absl::StatusOr<UniqueFd> TryLock(int operation) const;

  absl::Status WriteFacts(const runner::ExportFacts& facts) const;
  absl::StatusOr<runner::ExportFacts> ReadFacts() const;
  absl::Status CopyFrom(const RunFiles& parent) const;

  CopyFolders Folders(const Snapshot& snapshot) const;
  Blobs blobs() const;

  // The copy must be quiet.
  Task<absl::StatusOr<store::ChangeSet>> Export(Launcher* launcher, const Snapshot* snapshot,
                                                uint64_t max_file_bytes) const;

  // The scratch folders, and the blobs of an export that did not finish.
  absl::Status RemoveAllButCopy() const;
  absl::Status RemoveAll() const;

 private:
  std::string PathOf(std::string_view name) const;
  bool IsUntouched() const;

  std::string folder_;
};

}  // namespace transom
