#pragma once

// Boost 1.81's awaitable.hpp uses std::exchange without including it.
#include <utility>

#include <boost/asio/awaitable.hpp>

namespace transom {

namespace asio = boost::asio;

// A coroutine on the controller's one I/O thread. It takes arguments by value, or by pointer to
// something that its caller keeps alive. GCC 12 destroys braced temporaries and lambdas inside a
// co_await expression twice, so give those a name first.
template <typename T>
using Task = asio::awaitable<T>;

}  // namespace transom
