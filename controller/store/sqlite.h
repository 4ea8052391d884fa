#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace transom {

// One connection, for one thread at a time. Every value goes in as bytes. Failures are
// kStoreError.
class Database {
 public:
  static absl::StatusOr<Database> Open(const std::string& path);

  const std::string& path() const { return path_; }

  using Values = std::initializer_list<std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::string Bytes(int column) const;
    int64_t Integer(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Runs one statement until `visit`, which must not use the database, returns false.
  absl::Status ForEachRow(const char* sql, Values values,
                          const std::function<bool(const Row&)>& visit) const;

  // Runs one statement and returns the first column of each row.
  absl::StatusOr<std::vector<std::string>> Query(const char* sql, Values values = {}) const;
  absl::StatusOr<int64_t> QueryInteger(const char* sql) const;
  absl::Status Execute(const char* sql, Values values = {}) const;

  // Commits if `work` succeeds. It waits for other writers at the start, not in the middle.
  absl::Status Transact(const std::function<absl::Status()>& work) const;
  bool InTransaction() const;

  // Moves the write-ahead log into the database and cuts it to nothing. False if a reader or a full
  // disk prevents that.
  bool EmptyLog() const;

 private:
  Database(sqlite3* connection, std::string path);
  absl::Status LastError() const;
  absl::StatusOr<std::shared_ptr<sqlite3_stmt>> Prepare(std::string_view sql) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::string path_;
  mutable std::map<std::string, std::shared_ptr<sqlite3_stmt>, std::less<>> prepared_;
};

}  // namespace transom
