#include "controller/store/sqlite.h"

#include <sqlite3.h>

namespace transom {

Database::Database(sqlite3* connection, std::string path)
    : connection_(connection, sqlite3_close), path_(std::move(path)) {}

absl::StatusOr<Database> Database::Open(const std::string& path) {
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  Database database(connection, path);
  if (result != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(connection, 30'000);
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

absl::StatusOr<std::vector<std::string>> Database::Query(const char* sql, Values values) const {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) {
    return LastError();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  int position = 0;
  for (const std::string_view value : values) {
    // A null pointer would bind NULL.
    const char* bytes = value.empty() ? "" : value.data();
    if (sqlite3_bind_blob64(prepared, ++position, bytes, value.size(), SQLITE_STATIC) !=
        SQLITE_OK) {
      return LastError();
    }
  }
  std::vector<std::string> column;
  int result = SQLITE_OK;
  while ((result = sqlite3_step(prepared)) == SQLITE_ROW) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(prepared, 0));
    column.emplace_back(bytes == nullptr ? "" : bytes, sqlite3_column_bytes(prepared, 0));
  }
  if (result != SQLITE_DONE) return LastError();
  return column;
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

}  // namespace transom
