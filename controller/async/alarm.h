#pragma once

#include <functional>
#include <memory>

#include "absl/time/time.h"
#include "controller/async/task.h"

namespace transom {

// Calls `ring` on the I/O thread after `delay`, unless it is destroyed first.
class Alarm {
 public:
  Alarm(const asio::any_io_executor& executor, absl::Duration delay, std::function<void()> ring);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace transom
