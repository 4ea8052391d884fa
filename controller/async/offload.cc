#include "controller/async/offload.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace transom {
namespace {

Task<void> Call(std::function<void()> work) {
  work();
  co_return;
}

}  // namespace

Task<void> RunOnPool(std::function<void()> work) {
  static asio::thread_pool pool(4);
  co_await asio::co_spawn(pool, Call(std::move(work)), asio::use_awaitable);
}

}  // namespace transom
