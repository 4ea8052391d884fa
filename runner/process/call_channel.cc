#include "runner/process/call_channel.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "common/framing.h"
#include "common/output_window.h"

namespace transom::runner {
namespace {

// Input comes a chunk at a time, so only signals and resizes can pile up this far.
constexpr size_t kMostUnsentBytes = 4 * kChunkBytes;

}  // namespace

pollfd CallChannel::Watched(bool may_read) const {
  short events = outbox_.empty() ? 0 : POLLOUT;
  if (may_read && !is_closed_ && unacknowledged_ < kOutputWindow) events |= POLLIN;
  return {.fd = events == 0 ? -1 : socket_.get(), .events = events};
}

void CallChannel::Exchange(const pollfd& polled) {
  outbox_.Flush().IgnoreError();
  if ((polled.events & POLLIN) == 0) return;
  std::array<char, 2 * kChunkBytes> buffer;
  const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count > 0) received_.append(buffer.data(), count);
  is_closed_ = count == 0 || (count < 0 && errno != EAGAIN);
}

void CallChannel::Send(const Request& request) {
  if (!request.has_input() && outbox_.size() > kMostUnsentBytes) return;
  outbox_.Add(request);
  // A worker that has gone shows in Next.
  outbox_.Flush().IgnoreError();
}

absl::StatusOr<std::optional<Event>> CallChannel::Next() {
  if (unacknowledged_ >= kOutputWindow) return std::nullopt;
  while (received_.size() >= kFrameHeaderBytes) {
    ASSIGN_OR_RETURN(const size_t length,
                     DecodeFrameLength(std::span(received_).first<kFrameHeaderBytes>()));
    if (received_.size() < kFrameHeaderBytes + length) break;
    Event event;
    if (!event.ParseFromArray(&received_[kFrameHeaderBytes], static_cast<int>(length))) {
      return absl::AbortedError("the process that ran this call sent a broken frame");
    }
    received_.erase(0, kFrameHeaderBytes + length);
    const size_t output_bytes = event.standard_output().size() + event.standard_error().size();
    if (output_bytes > 0 && drops_output_) continue;
    if (output_bytes > 0) unacknowledged_ += OutputCost(output_bytes);
    return event;
  }
  if (is_closed_) return absl::AbortedError("the process that ran this call was killed");
  return std::nullopt;
}

void CallChannel::Acknowledge(uint64_t cost) { unacknowledged_ -= std::min(cost, unacknowledged_); }

void CallChannel::Reset() {
  std::string().swap(received_);
  unacknowledged_ = 0;
}

void CallChannel::DropOutput() {
  drops_output_ = true;
  unacknowledged_ = 0;
}

}  // namespace transom::runner
