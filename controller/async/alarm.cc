#include "controller/async/alarm.h"

#include <boost/asio/steady_timer.hpp>

namespace transom {

struct Alarm::State {
  asio::steady_timer timer;
  std::function<void()> ring;
};

Alarm::Alarm(const asio::any_io_executor& executor, absl::Duration delay,
             std::function<void()> ring) {
  if (delay == absl::InfiniteDuration()) return;
  state_ = std::make_shared<State>(
      State{asio::steady_timer(executor, absl::ToChronoNanoseconds(delay)), std::move(ring)});
  // An expiry that is already queued outlives the timer, hence the weak pointer.
  state_->timer.async_wait([weak = std::weak_ptr(state_)](boost::system::error_code error) {
    if (const auto state = weak.lock(); state && !error) state->ring();
  });
}

}  // namespace transom
