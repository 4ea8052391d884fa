#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "common/status.h"
#include "common/unique_fd.h"
#include "runner/process/outbox.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {

// Pid 1's end of a worker's socket. It never blocks, and keeps the call within its output window by
// not reading, which holds back the worker and then its command.
class CallChannel {
 public:
  explicit CallChannel(UniqueFd socket) : socket_(std::move(socket)), outbox_(socket_.get()) {}

  pollfd Watched(bool may_read) const;
  void Exchange(const pollfd& polled);

  void Send(const Request& request);

  // The next event, if all of it is here and the window has room. Only whole frames are passed on,
  // so a worker that dies in the middle of one cannot break the link. Fails once the worker is
  // gone.
  absl::StatusOr<std::optional<Event>> Next();

  void Acknowledge(uint64_t cost);
  void DropOutput();  // From now on.
  // For the worker's next call.
  bool IsReusable() const { return outbox_.empty() && received_.empty() && !is_closed_; }
  void Reset();

 private:
  UniqueFd socket_;
  Outbox outbox_;
  std::string received_;
  bool is_closed_ = false;
  uint64_t unacknowledged_ = 0;
  bool drops_output_ = false;
};

}  // namespace transom::runner
