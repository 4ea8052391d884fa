#include "runner/process/served_call.h"

#include <algorithm>
#include <array>

#include "runner/limits/process_table.h"
#include "runner/limits/steady_clock.h"
#include "runner/process/call_clock.h"
#include "runner/process/descriptors.h"

namespace transom::runner {
namespace {

// How long a worker has to time its command out by itself.
constexpr absl::Duration kWorkersTurn = absl::Milliseconds(100);

absl::Duration TimeoutOf(const Request& request) {
  if (request.has_tool()) return absl::Milliseconds(request.tool().timeout_ms());
  return request.execute().has_timeout_ms() ? absl::Milliseconds(request.execute().timeout_ms())
                                            : absl::InfiniteDuration();
}

}  // namespace

ServedCall::ServedCall(const Request& request, pid_t worker_pid, CallChannel to_worker)
    : worker(worker_pid),
      channel(std::move(to_worker)),
      kind(request.body_case()),
      has_command(request.has_execute() || request.tool().has_run_command()),
      only_reads(request.has_tool() && !has_command && !request.changes_files()),
      reports_start(request.execute().in_background()),
      is_changing_files(request.changes_files()),
      deadline(CallNow() + TimeoutOf(request) + kWorkersTurn) {}

bool ServedCall::CommandHasEnded() const {
  return command != 0 && std::ranges::none_of(ReadProcessTable(), [this](const ProcessRow& row) {
           return row.pid == command && !row.ended;
         });
}

void ServedCall::AwaitFileChange(absl::Time steady_deadline) {
  while (is_changing_files && SteadyNow() < steady_deadline) {
    std::array watched = {channel.Watched(/*may_read=*/true)};
    if (!PollUntil(watched, steady_deadline).ok()) return;
    channel.Exchange(watched[0]);
    absl::StatusOr<std::optional<Event>> next = channel.Next();
    while (next.ok() && next->has_value() && !(*next)->worker_is_free()) next = channel.Next();
    is_changing_files = next.ok() && !next->has_value();  // Until its worker is free, or has gone.
  }
}

}  // namespace transom::runner
