#include "controller/store/log_mover.h"

#include <functional>

namespace transom {
namespace {

constexpr int kPagesPerMove = 1000;
// The log starts afresh only if all of it was moved between two commits. Under steady writes that
// takes the writer itself, which then has little left to move.
constexpr int kMostLogPages = 8 * kPagesPerMove;

}  // namespace

LogMover::LogMover(const Database* writer)
    : writer_(writer), thread_(std::bind_front(&LogMover::Run, this)) {
  writer_->AfterEachCommit(std::bind_front(&LogMover::OnCommit, this));
}

LogMover::~LogMover() { writer_->AfterEachCommit(nullptr); }

void LogMover::OnCommit(int pages) {
  if (pages < pages_when_asked_) pages_when_asked_ = 0;
  if (pages >= kMostLogPages) {
    // SQLite would skip this move while the other is under way.
    const std::scoped_lock turn(moving_);
    return writer_->MoveLog();
  }
  if (pages - pages_when_asked_ < kPagesPerMove) return;
  pages_when_asked_ = pages;
  const std::scoped_lock lock(mutex_);
  is_wanted_ = true;
  changed_.notify_one();
}

void LogMover::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return is_wanted_; })) {
    is_wanted_ = false;
    lock.unlock();
    Move();
    lock.lock();
  }
}

void LogMover::Move() {
  const std::scoped_lock turn(moving_);
  // A connection finds the log at its first read. If any of this fails, the writer does the work.
  const auto own = Database::Open(writer_->path());
  if (own.ok() && own->QueryInteger("PRAGMA user_version").ok()) own->MoveLog();
}

}  // namespace transom
