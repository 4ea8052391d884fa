#include "controller/store/sqlite.h"

#include <sqlite3.h>

namespace transom {
namespace {

constexpr int kPatienceMs = 30'000;

int ReleaseStatement(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  return sqlite3_clear_bindings(statement);
}

}  // namespace

std::string Database::Row::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

Database::Database(sqlite3* connection, std::string path)
    : connection_(connection, sqlite3_close_v2), path_(std::move(path)) {}

absl::StatusOr<Database> Database::Open(const std::string& path) {
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  Database database(connection, path);
  if (result != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(connection, kPatienceMs);
  return database;
}

absl::Status Database::LastError() const {
  const int code = sqlite3_errcode(connection_.get());
  const char* fix = code == SQLITE_CORRUPT || code == SQLITE_NOTADB
                        ? "Restore it, or set TRANSOM_HOME to a new folder."
                        : "Check that its disk is writable and has room, or set TRANSOM_HOME.";
  return Error(ErrorCode::kStoreError, Cat("cannot use the store ", path_, ": ",
                                           sqlite3_errmsg(connection_.get()), ". ", fix));
}

absl::StatusOr<std::shared_ptr<sqlite3_stmt>> Database::Prepare(std::string_view sql) const {
  if (const auto known = prepared_.find(sql); known != prepared_.end()) return known->second;
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared,
                         nullptr) != SQLITE_OK) {
    return LastError();
  }
  std::shared_ptr<sqlite3_stmt> statement(prepared, sqlite3_finalize);
  // Some pragmas act as they are prepared.
  if (!sql.starts_with("PRAGMA")) prepared_.emplace(sql, statement);
  return statement;
}

absl::Status Database::ForEachRow(const char* sql, Values values,
                                  const std::function<bool(const Row&)>& visit) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<sqlite3_stmt> statement, Prepare(sql));
  sqlite3_stmt* const prepared = statement.get();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> in_use(prepared, ReleaseStatement);
  int position = 0;
  for (const std::string_view value : values) {
    // A null pointer would bind NULL.
    const char* bytes = value.empty() ? "" : value.data();
    if (sqlite3_bind_blob64(prepared, ++position, bytes, value.size(), SQLITE_STATIC) !=
        SQLITE_OK) {
      return LastError();
    }
  }
  int result = SQLITE_OK;
  while ((result = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (!visit(Row(prepared))) return absl::OkStatus();
  }
  return result == SQLITE_DONE ? absl::OkStatus() : LastError();
}

absl::StatusOr<std::vector<std::string>> Database::Query(const char* sql, Values values) const {
  std::vector<std::string> column;
  RETURN_IF_ERROR(ForEachRow(sql, values, [&column](const Row& row) {
    column.push_back(row.Bytes(0));
    return true;
  }));
  return column;
}

absl::StatusOr<int64_t> Database::QueryInteger(const char* sql) const {
  int64_t number = 0;
  RETURN_IF_ERROR(ForEachRow(sql, {}, [&number](const Row& row) {
    number = row.Integer(0);
    return true;
  }));
  return number;
}

absl::Status Database::Execute(const char* sql, Values values) const {
  return Query(sql, values).status();
}

absl::Status Database::Transact(const std::function<absl::Status()>& work) const {
  RETURN_IF_ERROR(Execute("BEGIN IMMEDIATE"));
  absl::Status status = work();
  if (status.ok()) status = Execute("COMMIT");
  if (!status.ok()) Execute("ROLLBACK").IgnoreError();
  return status;
}

bool Database::InTransaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

bool Database::EmptyLog() const {
  // Writers wait while this waits for readers.
  sqlite3_busy_timeout(connection_.get(), 2'000);
  const int result = sqlite3_wal_checkpoint_v2(connection_.get(), nullptr,
                                               SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  sqlite3_busy_timeout(connection_.get(), kPatienceMs);
  return result == SQLITE_OK;
}

}  // namespace transom
