#include "controller/store/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include "absl/strings/ascii.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/store/disk_reserve.h"

namespace transom {
namespace {

// Columns beside `record` repeat what queries need of it.
constexpr const char* kSchema[] = {
    "CREATE TABLE runs (sequence INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, "
    "workspace BLOB NOT NULL, status BLOB NOT NULL, snapshot BLOB NOT NULL, record BLOB NOT NULL)",
    "CREATE INDEX runs_by_workspace ON runs (workspace)",
    "CREATE INDEX runs_by_status ON runs (status)",
    "CREATE INDEX runs_by_snapshot ON runs (snapshot)",
    "CREATE TABLE parts (sequence INTEGER PRIMARY KEY, run BLOB NOT NULL, kind BLOB NOT NULL, "
    "body BLOB NOT NULL)",
    "CREATE INDEX parts_by_run ON parts (run, kind)",
};

std::string_view KindOf(Store::Part part) {
  switch (part) {
    case Store::Part::kMessage:
      return "message";
    case Store::Part::kCall:
      return "call";
    case Store::Part::kStandardOutput:
      return "stdout";
    case Store::Part::kStandardError:
      return "stderr";
  }
  return "";
}

absl::Status CreateTables(const Database& database) {
  RETURN_IF_ERROR(database.Execute("PRAGMA journal_mode = WAL"));
  return database.Transact([&]() -> absl::Status {
    for (const char* statement : kSchema) RETURN_IF_ERROR(database.Execute(statement));
    return database.Execute(Cat("PRAGMA user_version = ", Store::kFormatVersion).c_str());
  });
}

}  // namespace

absl::StatusOr<Store> Store::Open(const std::string& folder) {
  const std::string path = JoinPath(folder, "store.db");
  // SQLite does not wait for a lock when it switches to WAL, so first users take turns.
  const auto turn = LockFolder(JoinPath(folder, "runs"), LOCK_EX);
  RETURN_IF_ERROR(WithDefaultCode(ErrorCode::kStoreError, turn.status()));
  // Even reading takes room, for the log's index.
  if (!SpendDiskReserve(folder)) KeepDiskReserve(folder);
  // SQLite would make it readable by all. If this fails, opening it says why.
  OpenAt(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600).IgnoreError();
  ASSIGN_OR_RETURN(Database database, Database::Open(path));
  ASSIGN_OR_RETURN(const auto version, database.Query("PRAGMA user_version"));
  if (version.at(0) == "0") {
    RETURN_IF_ERROR(CreateTables(database));
  } else if (version.at(0) != Cat(kFormatVersion)) {
    return Error(
        ErrorCode::kStoreError,
        Cat("the store ", path, " is in format ", version.at(0), ", and this Transom reads ",
            kFormatVersion, ". Upgrade Transom, or set TRANSOM_HOME to another folder."));
  }
  RETURN_IF_ERROR(database.Execute("PRAGMA synchronous = NORMAL"));
  return Store(folder, std::move(database));
}

std::string Store::RunFolder(const std::string& id) const { return Cat(folder_, "/runs/", id); }
std::string Store::SnapshotFolder() const { return JoinPath(folder_, "snapshots"); }

absl::Status Store::Write(const char* sql, Database::Values values) const {
  absl::Status written = database_.Execute(sql, values);
  if (written.ok() || !SpendDiskReserve(folder_)) return written;
  return database_.Execute(sql, values);
}

absl::Status Store::Save(const store::Run& run) const {
  const bool durable = run.status() != kRunning;
  if (durable) RETURN_IF_ERROR(database_.Execute("PRAGMA synchronous = FULL"));
  absl::Status saved = Write(
      "INSERT INTO runs (id, workspace, status, snapshot, record) VALUES (?1, ?2, ?3, ?4, ?5) "
      "ON CONFLICT (id) DO UPDATE SET status = ?3, snapshot = ?4, record = ?5",
      {run.id(), run.workspace(), run.status(), run.discarded() ? std::string() : run.snapshot(),
       run.SerializeAsString()});
  if (durable) saved.Update(database_.Execute("PRAGMA synchronous = NORMAL"));
  return saved;
}

absl::StatusOr<std::vector<store::Run>> Store::QueryRuns(const char* sql,
                                                         Database::Values values) const {
  ASSIGN_OR_RETURN(const auto records, database_.Query(sql, values));
  std::vector<store::Run> runs(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    if (runs[i].ParseFromString(records[i])) continue;
    return Error(ErrorCode::kStoreError, Cat("a run's record in ", folder_, " is damaged. Restore ",
                                             "store.db, or set TRANSOM_HOME to a new folder."));
  }
  return runs;
}

absl::StatusOr<store::Run> Store::Load(const std::string& id) const {
  ASSIGN_OR_RETURN(auto runs, QueryRuns("SELECT record FROM runs WHERE id = ?", {id}));
  if (!runs.empty()) return std::move(runs[0]);
  return Error(ErrorCode::kNotFound,
               Cat("there is no run '", OneLine(id, 40), "'. `transom list --all` shows them."));
}

absl::StatusOr<store::Run> Store::Find(const std::string& name,
                                       const std::string& workspace) const {
  if (name == "last") {
    ASSIGN_OR_RETURN(auto runs, QueryRuns("SELECT record FROM runs WHERE workspace = ? "
                                          "ORDER BY sequence DESC LIMIT 1",
                                          {workspace}));
    if (!runs.empty()) return std::move(runs[0]);
    return Error(ErrorCode::kNotFound,
                 Cat(workspace, " has no runs yet. `transom list --all` shows every workspace's."));
  }
  const std::string prefix = absl::AsciiStrToLower(name);
  ASSIGN_OR_RETURN(const auto ids,
                   database_.Query("SELECT id FROM runs WHERE id >= ? AND id < ? LIMIT 2",
                                   {prefix, prefix + "\xff"}));
  if (name.empty() || ids.empty()) return Load(name);
  if (ids.size() == 1) return Load(ids[0]);
  return Error(ErrorCode::kUsage, Cat("'", name, "' starts several runs' ids, such as ", ids[0],
                                      " and ", ids[1], ". Type more of it."));
}

absl::StatusOr<std::vector<store::Run>> Store::List(
    const std::optional<std::string>& workspace) const {
  if (!workspace) return QueryRuns("SELECT record FROM runs ORDER BY sequence DESC", {});
  return QueryRuns("SELECT record FROM runs WHERE workspace = ? ORDER BY sequence DESC",
                   {*workspace});
}

absl::StatusOr<std::vector<store::Run>> Store::ListRunning() const {
  return QueryRuns("SELECT record FROM runs WHERE status = ?", {kRunning});
}

absl::StatusOr<bool> Store::NeedsSnapshot(const std::string& snapshot) const {
  ASSIGN_OR_RETURN(const auto ids,
                   database_.Query("SELECT id FROM runs WHERE snapshot = ? LIMIT 1", {snapshot}));
  return !ids.empty();
}

absl::Status Store::Append(const std::string& id, Part part, std::string_view body) const {
  return Write("INSERT INTO parts (run, kind, body) VALUES (?, ?, ?)", {id, KindOf(part), body});
}

absl::StatusOr<std::vector<std::string>> Store::Parts(const std::string& id, Part part) const {
  return database_.Query("SELECT body FROM parts WHERE run = ? AND kind = ? ORDER BY sequence",
                         {id, KindOf(part)});
}

}  // namespace transom
