#include "controller/async/offload.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "controller/async/long_work.h"

namespace transom {
namespace {

// It starts a thread only when all are busy: a one-shot command needs one.
class BlockingPool {
 public:
  static BlockingPool& Get() {
    static BlockingPool pool;
    return pool;
  }

  ~BlockingPool() {
    context_.stop();
    Join();
  }

  // Each job that is given to this executor calls EndJob.
  asio::io_context::executor_type BeginJob() {
    constexpr size_t kThreadsForShortWork = 4;
    const std::scoped_lock lock(mutex_);
    if (jobs_ >= threads_.size() && threads_.size() < LongTurn::kMost + kThreadsForShortWork) {
      threads_.emplace_back([this] { context_.run(); });
    }
    ++jobs_;
    return context_.get_executor();
  }

  void EndJob() {
    const std::scoped_lock lock(mutex_);
    --jobs_;
  }

  void Join() {
    busy_.reset();
    // A last job may start another thread.
    for (auto ending = TakeThreads(); !ending.empty(); ending = TakeThreads()) {
      for (std::thread& thread : ending) thread.join();
    }
  }

 private:
  std::vector<std::thread> TakeThreads() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(threads_, {});
  }

  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> busy_{context_.get_executor()};
  std::mutex mutex_;
  std::vector<std::thread> threads_;
  size_t jobs_ = 0;
};

Task<void> Call(std::function<void()> work) {
  const absl::Cleanup end = [] { BlockingPool::Get().EndJob(); };
  work();
  co_return;
}

}  // namespace

PoolScope::~PoolScope() { BlockingPool::Get().Join(); }

void DestroyOnPool(std::shared_ptr<void> object) {
  asio::post(BlockingPool::Get().BeginJob(), [last = std::move(object)]() mutable {
    last.reset();
    BlockingPool::Get().EndJob();
  });
}

Task<void> RunOnPool(std::function<void()> work) {
  co_await asio::co_spawn(BlockingPool::Get().BeginJob(), Call(std::move(work)),
                          asio::use_awaitable);
}

}  // namespace transom
