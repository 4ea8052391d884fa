#pragma once

#include "controller/async/task.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <exception>

namespace transom {

// Runs `io` until it has no work left, so a timer that `task` forgot hangs the test.
template <typename T>
T RunTask(asio::io_context& io, Task<T> task) {
  T result;
  asio::co_spawn(io, std::move(task), [&](const std::exception_ptr& error, T value) {
    if (error) std::rethrow_exception(error);
    result = std::move(value);
  });
  io.restart();
  io.run();
  return result;
}

}  // namespace transom
