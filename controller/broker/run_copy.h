#pragma once

#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "controller/broker/requests.h"
#include "controller/broker/run_files.h"
#include "controller/broker/saved_files.h"
#include "controller/policy/environment.h"

namespace transom {

// The snapshot and the files that a going run works on, and the locks that keep both.
class RunCopy {
 public:
  // What is pointed to outlives it.
  RunCopy(const Store* store, const Environment* environment, const RunRequest* request,
          const std::string& id, std::stop_token stop);

  // Copies the request's origin or its parent's files, and says so in `record`. A parent that is
  // still going gives them as `forked_from`. Blocks.
  absl::Status Make(const SavedFiles* forked_from, store::Run& record);
  void Release();

  // Not empty if the policy's prepare stage comes next. Until Fill, the copy is an empty layer.
  const std::string& prepare_key() const { return prepare_key_; }
  void Replace(Snapshot prepared) { snapshot_ = std::move(prepared); }
  absl::Status Fill(const RunFiles* parent);  // Blocks.

  CopyOrder Order() const;
  const Snapshot& snapshot() const { return snapshot_; }
  const RunFiles& files() const { return files_; }
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  absl::Status CopyWorkspace(store::Run& record);
  absl::Status CopyParent(const store::Run& parent, store::Run& record);
  absl::Status CopyFork(const store::Run& parent, const SavedFiles& saved, store::Run& record);
  absl::Status WriteBrief(ExporterBrief brief, const store::Run& record) const;

  const Store* store_;
  const Environment* environment_;
  const RunRequest* request_;
  std::stop_token stop_;
  RunFiles files_;
  UniqueFd lock_;
  Snapshot snapshot_;
  std::string prepare_key_;
  std::vector<std::string> warnings_;
};

}  // namespace transom
