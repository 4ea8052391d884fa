#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "controller/store/sqlite.h"

namespace transom {

// Moves a connection's write-ahead log into the database from a thread of its own. Otherwise one
// commit in a hundred does that, and the I/O thread waits for the disk meanwhile.
class LogMover {
 public:
  // `writer` outlives this, and is used by the caller's thread only.
  explicit LogMover(const Database* writer);
  LogMover(const LogMover&) = delete;
  LogMover& operator=(const LogMover&) = delete;
  ~LogMover();

 private:
  void OnCommit(int pages);
  void Run(const std::stop_token& stop);
  void Move();

  const Database* writer_;
  std::mutex moving_;
  std::mutex mutex_;  // For `is_wanted_`.
  std::condition_variable_any changed_;
  bool is_wanted_ = false;
  int pages_when_asked_ = 0;
  std::jthread thread_;
};

}  // namespace transom
