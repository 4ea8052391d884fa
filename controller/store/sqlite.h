#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"

struct sqlite3;

namespace transom {

// One connection, for one thread at a time. Every value goes in and comes out as bytes. Failures
// are kStoreError.
class Database {
 public:
  static absl::StatusOr<Database> Open(const std::string& path);

  using Values = std::initializer_list<std::string_view>;

  // Runs one statement and returns the first column of each row.
  absl::StatusOr<std::vector<std::string>> Query(const char* sql, Values values = {}) const;
  absl::Status Execute(const char* sql, Values values = {}) const;

  // Commits if `work` succeeds. It waits for other writers at the start, not in the middle.
  absl::Status Transact(const std::function<absl::Status()>& work) const;

 private:
  Database(sqlite3* connection, std::string path);
  absl::Status LastError() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::string path_;
};

}  // namespace transom
