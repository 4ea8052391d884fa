#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"
#include "controller/store/sqlite.h"
#include "transom/store/store.pb.h"

namespace transom {

// The values of a run's `status`.
inline constexpr char kRunning[] = "running";
inline constexpr char kCompleted[] = "completed";

// The records of runs, shared by every Transom process of one user. For one thread at a time.
class Store {
 public:
  static constexpr int kFormatVersion = 1;

  // `folder` comes from OpenStateFolder. Refuses a store in a later format.
  static absl::StatusOr<Store> Open(const std::string& folder);

  const std::string& folder() const { return folder_; }
  std::string RunFolder(const std::string& id) const;
  std::string SnapshotFolder() const;

  // Adds or replaces. A record that is no longer running survives a power cut.
  absl::Status Save(const store::Run& run) const;

  absl::StatusOr<store::Run> Load(const std::string& id) const;

  // `name` is an id, a unique prefix of one, or "last" for the newest run of `workspace`.
  absl::StatusOr<store::Run> Find(const std::string& name, const std::string& workspace) const;

  // Newest first; every workspace's if none is given.
  absl::StatusOr<std::vector<store::Run>> List(const std::optional<std::string>& workspace) const;
  absl::StatusOr<std::vector<store::Run>> ListRunning() const;

  // Whether a run that is not discarded was made from it.
  absl::StatusOr<bool> NeedsSnapshot(const std::string& snapshot) const;

  // What a run gathers as it goes, kept apart so that listing runs stays cheap.
  enum class Part { kMessage, kCall, kStandardOutput, kStandardError };
  absl::Status Append(const std::string& id, Part part, std::string_view body) const;
  absl::StatusOr<std::vector<std::string>> Parts(const std::string& id, Part part) const;

 private:
  Store(std::string folder, Database database)
      : folder_(std::move(folder)), database_(std::move(database)) {}

  absl::Status Write(const char* sql, Database::Values values) const;
  absl::StatusOr<std::vector<store::Run>> QueryRuns(const char* sql, Database::Values values) const;

  std::string folder_;
  Database database_;
};

}  // namespace transom
