#include "controller/sandbox/sandbox.h"

#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstring>

#include "absl/strings/strip.h"
#include "common/text.h"
#include "controller/sandbox/background_processes.h"
#include "controller/sandbox/call_link.h"
#include "controller/sandbox/command_call.h"

namespace transom {
namespace {

// A file call has no time-out, but one that reads has something to send long before this.
constexpr absl::Duration kLongestFileSilence = absl::Minutes(5);

struct CallPlan {
  runner::Request request;
  absl::Duration duration = absl::InfiniteDuration();
  ByteSource input;
  CallLink::Call* begun = nullptr;  // If not null, it gets the call.
  // An error from either of these cancels the call.
  std::function<Task<absl::Status>(LinkCall* call, int stream, std::string bytes)> on_output;
};

struct CallAnswer {
  runner::Event last;
  absl::Status cancelled;
  std::vector<std::string> limit_notes;
};

// Apart from the call's own coroutine, so that input and output never wait for each other.
Task<void> PumpInput(std::shared_ptr<CallLink> link, CallLink::Call call, ByteSource source,
                     bool goes_on_after_end) {
  const std::stop_token never;
  while (!call->has_ended && call->cancelled.ok() && link->loss().ok()) {
    absl::StatusOr<std::string> bytes = co_await source();
    if (call->has_ended) break;
    if (!bytes.ok()) {
      link->Cancel(*call, bytes.status());
      break;
    }
    const bool is_last = bytes->empty() && !goes_on_after_end;
    const absl::Status fed = co_await link->Feed(call, *std::move(bytes), never);
    if (is_last || !fed.ok()) break;
  }
}

Task<absl::StatusOr<CallAnswer>> ConductCall(std::shared_ptr<CallLink> link, CallPlan plan,
                                             std::stop_token stop) {
  const bool is_terminal = plan.request.execute().input() == runner::Execute::TERMINAL;
  CO_ASSIGN_OR_RETURN(const CallLink::Call call,
                      co_await link->Begin(std::move(plan.request), plan.duration, stop));
  if (plan.begun != nullptr) *plan.begun = call;
  const auto cancel = [&] { link->Cancel(*call, LinkCallCancelled()); };
  const std::stop_callback on_stop(stop, cancel);
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  if (plan.input) Detach(executor, PumpInput(link, call, std::move(plan.input), is_terminal));
  while (true) {
    CO_ASSIGN_OR_RETURN(runner::Event event, co_await link->Next(call));
    if (!event.has_standard_output() && !event.has_standard_error()) {
      CallAnswer answer{std::move(event), call->cancelled, call->limit_notes};
      co_return answer;
    }
    const int stream = event.has_standard_output() ? 1 : 2;
    std::string bytes =
        std::move(stream == 1 ? *event.mutable_standard_output() : *event.mutable_standard_error());
    const absl::Status taken = co_await plan.on_output(call.get(), stream, std::move(bytes));
    if (!taken.ok()) link->Cancel(*call, taken);
  }
}

// Turns CommandStreams' callback into a ByteSource.
class RequestedInput {
 public:
  explicit RequestedInput(CommandStreams* streams) : streams_(streams) {}

  static Task<absl::StatusOr<std::string>> Take(std::shared_ptr<RequestedInput> self) {
    if (self->streams_ == nullptr) co_return LinkCallCancelled();
    const auto deliver = [self](std::string bytes) {
      self->bytes_ = std::move(bytes);
      self->changed_.NotifyAll();
    };
    self->streams_->RequestInput(deliver);
    while (!self->bytes_ && self->streams_ != nullptr) co_await self->changed_.Wait();
    if (!self->bytes_) co_return LinkCallCancelled();
    co_return *std::exchange(self->bytes_, std::nullopt);
  }

  void LetGo() {
    streams_ = nullptr;
    changed_.NotifyAll();
  }

 private:
  CommandStreams* streams_;
  std::optional<std::string> bytes_;
  Condition changed_;
};

struct StreamsOutput {
  Task<absl::Status> Take(LinkCall* call, int stream, std::string bytes) {
    const bool wanted = co_await streams->Write(stream, std::move(bytes));
    if (!wanted && !std::exchange(is_closed[stream - 1], true)) {
      runner::Request request;
      request.set_close_output(stream);
      link->Tell(*call, std::move(request));
    }
    co_return absl::OkStatus();
  }

  CallLink* link;
  CommandStreams* streams;
  std::array<bool, 2> is_closed{};
};

// The runner keeps to the bound too, but is not trusted to.
struct BoundedOutput {
  Task<absl::Status> Take(LinkCall* /*call*/, int stream, std::string bytes) {
    uint64_t& taken = taken_bytes[stream - 1];
    if (bytes.size() > max_bytes - taken) {
      CO_RETURN_IF_ERROR(past_bound);
      bytes.resize(max_bytes - taken);
      truncated = true;
    }
    taken += bytes.size();
    if (bytes.empty() || !sinks[stream - 1]) co_return absl::OkStatus();
    co_return co_await sinks[stream - 1](std::move(bytes));
  }

  std::array<ByteSink, 2> sinks;
  uint64_t max_bytes = 0;
  absl::Status past_bound;  // If OK, the rest is dropped.
  std::array<uint64_t, 2> taken_bytes{};
  bool truncated = false;
};

absl::Status PastTransferLimit(uint64_t max_bytes) {
  return FileError(EFBIG, Cat("cannot transfer more than ", FormatBytes(max_bytes),
                              " in one call (limits.transfer)"));
}

struct BoundedInput {
  static Task<absl::StatusOr<std::string>> Take(std::shared_ptr<BoundedInput> self) {
    if (!self->source) co_return std::string();
    CO_ASSIGN_OR_RETURN(std::string bytes, co_await self->source());
    self->size += bytes.size();
    if (self->size > self->max_bytes) co_return PastTransferLimit(self->max_bytes);
    co_return bytes;
  }

  ByteSource source;
  uint64_t max_bytes = 0;
  uint64_t size = 0;
};

absl::StatusOr<CallPlan> PlanTransfer(runner::Transfer::Kind kind, const std::string& path,
                                      uint64_t max_bytes) {
  if (path.size() >= PATH_MAX) return FileError(ENAMETOOLONG, OneLine(path, 200));
  if (path.find('\0') != std::string::npos) return FileError(EINVAL, "a path holds a NUL byte");
  CallPlan plan;
  runner::Transfer& transfer = *plan.request.mutable_transfer();
  transfer.set_kind(kind);
  transfer.set_path(path);
  transfer.set_max_bytes(max_bytes);
  return plan;
}

absl::Status TransferFailure(const CallAnswer& answer) {
  RETURN_IF_ERROR(answer.cancelled);
  if (answer.last.has_done()) return absl::OkStatus();
  const int error = KnownErrno(answer.last.failure_errno());
  const absl::string_view action =
      absl::StripSuffix(answer.last.failure(), Cat(": ", std::strerror(error)));
  return FileError(error, OneLine(FromAbsl(action), 1000));
}

Task<absl::StatusOr<uint64_t>> Download(std::shared_ptr<CallLink> link, CallPlan plan,
                                        ByteSink sink, std::stop_token stop) {
  BoundedOutput output;
  output.sinks[0] = std::move(sink);
  output.max_bytes = plan.request.transfer().max_bytes();
  output.past_bound = PastTransferLimit(output.max_bytes);
  plan.duration = kLongestFileSilence;
  plan.on_output = std::bind_front(&BoundedOutput::Take, &output);
  CO_ASSIGN_OR_RETURN(const CallAnswer answer, co_await ConductCall(link, std::move(plan), stop));
  CO_RETURN_IF_ERROR(TransferFailure(answer));
  co_return output.taken_bytes[0];
}

}  // namespace

Sandbox::Sandbox(std::shared_ptr<RunnerProcess> process, LimitList* limits)
    : listener_(process->TakeListener()),
      link_(std::make_shared<CallLink>(std::move(process), limits)),
      processes_(std::make_shared<BackgroundProcesses>(link_)) {}

Sandbox::~Sandbox() {
  processes_->Close();
  link_->Close();
}

Task<absl::StatusOr<runner::ToolResult>> Sandbox::Dispatch(ApprovedCall call,
                                                           std::stop_token stop) {
  const runner::ToolCall& tool = call.call();
  const bool changes_files =
      tool.has_write_file() || tool.has_edit_file() || tool.has_apply_patch();
  CallPlan plan;
  *plan.request.mutable_tool() = tool;
  plan.request.set_changes_files(changes_files);
  plan.duration = absl::Milliseconds(tool.timeout_ms());
  CO_ASSIGN_OR_RETURN(CallAnswer answer, co_await ConductCall(link_, std::move(plan), stop));
  if (!changes_files) CO_RETURN_IF_ERROR(answer.cancelled);
  runner::ToolResult result;
  if (answer.last.has_tool_result()) {
    result = std::move(*answer.last.mutable_tool_result());
  } else {
    result.set_text(Cat("[the call did not finish: ", answer.last.failure(), "]"));
    result.set_is_error(true);
  }
  for (const std::string& note : answer.limit_notes)
    *result.mutable_text() += Cat("\n[", note, "]");
  if (!answer.limit_notes.empty()) result.set_is_error(true);
  co_return result;
}

Task<absl::StatusOr<CommandEnd>> Sandbox::Execute(std::vector<std::string> argv,
                                                  CommandStreams* streams) {
  HarnessCommand command;
  command.argv = std::move(argv);
  CallPlan plan;
  CO_ASSIGN_OR_RETURN(plan.request, RequestFor(command));
  plan.request.mutable_execute()->set_input(streams->input_kind());
  const auto input = std::make_shared<RequestedInput>(streams);
  if (streams->input_kind() != runner::Execute::NONE) {
    plan.input = std::bind_front(&RequestedInput::Take, input);
  }
  StreamsOutput output{link_.get(), streams};
  plan.on_output = std::bind_front(&StreamsOutput::Take, &output);
  CallLink::Call call;
  plan.begun = &call;
  const CommandStreams::ResizeHandler resize = [&](const runner::WindowSize& window) {
    runner::Request request;
    *request.mutable_resize() = window;
    if (call != nullptr && !link_->IsBehind()) link_->Tell(*call, std::move(request));
  };
  const bool is_whole_terminal = streams->input_kind() == runner::Execute::WHOLE_TERMINAL;
  if (is_whole_terminal)
    *plan.request.mutable_execute()->mutable_window() = streams->LendTerminal(resize);
  const std::stop_token never;
  const absl::StatusOr<CallAnswer> answer = co_await ConductCall(link_, std::move(plan), never);
  if (is_whole_terminal) streams->TakeTerminalBack();
  input->LetGo();
  CO_RETURN_IF_ERROR(answer.status());
  // With a limit's note, the kernel chose the worker, and its command was killed after it.
  if (answer->last.has_failure() && answer->limit_notes.empty()) {
    co_return RunnerFailed(answer->last.failure());
  }
  co_return EndOf(command, answer->last, answer->limit_notes);
}

Task<absl::StatusOr<CommandEnd>> Sandbox::Execute(HarnessCommand command, HarnessStreams streams,
                                                  std::stop_token stop) {
  CallPlan plan;
  CO_ASSIGN_OR_RETURN(plan.request, RequestFor(command));
  runner::Execute& execute = *plan.request.mutable_execute();
  execute.set_input(streams.input ? runner::Execute::PIPE : runner::Execute::NONE);
  execute.set_max_output_bytes(streams.max_output_bytes);
  BoundedOutput output;
  output.sinks = {std::move(streams.output), std::move(streams.errors)};
  output.max_bytes = streams.max_output_bytes;
  plan.duration = command.timeout;
  plan.input = std::move(streams.input);
  plan.on_output = std::bind_front(&BoundedOutput::Take, &output);
  CO_ASSIGN_OR_RETURN(const CallAnswer answer, co_await ConductCall(link_, std::move(plan), stop));
  CO_RETURN_IF_ERROR(answer.cancelled);
  CommandEnd end = EndOf(command, answer.last, answer.limit_notes);
  end.truncated |= output.truncated;
  co_return end;
}

Task<absl::StatusOr<uint64_t>> Sandbox::ReadFile(FileRange range, uint64_t max_bytes, ByteSink sink,
                                                 std::stop_token stop) {
  CO_ASSIGN_OR_RETURN(CallPlan plan, PlanTransfer(runner::Transfer::READ, range.path, max_bytes));
  plan.request.mutable_transfer()->set_offset(range.offset);
  if (range.length) plan.request.mutable_transfer()->set_length(*range.length);
  co_return co_await Download(link_, std::move(plan), std::move(sink), stop);
}

Task<absl::StatusOr<uint64_t>> Sandbox::ExportTar(std::string path, uint64_t max_bytes,
                                                  ByteSink sink, std::stop_token stop) {
  CO_ASSIGN_OR_RETURN(CallPlan plan, PlanTransfer(runner::Transfer::TAR, path, max_bytes));
  co_return co_await Download(link_, std::move(plan), std::move(sink), stop);
}

Task<absl::StatusOr<uint64_t>> Sandbox::WriteFile(FileTarget target, uint64_t max_bytes,
                                                  ByteSource source, std::stop_token stop) {
  CO_ASSIGN_OR_RETURN(CallPlan plan, PlanTransfer(runner::Transfer::WRITE, target.path, max_bytes));
  if (target.mode.value_or(0) > ALLPERMS) {
    co_return Error(ErrorCode::kUsage, "the mode has more than permission bits. Give 0 to 07777.");
  }
  if (target.mode) plan.request.mutable_transfer()->set_mode(*target.mode);
  const auto input = std::make_shared<BoundedInput>();
  input->source = std::move(source);
  input->max_bytes = max_bytes;
  plan.input = std::bind_front(&BoundedInput::Take, input);
  CO_ASSIGN_OR_RETURN(const CallAnswer answer, co_await ConductCall(link_, std::move(plan), stop));
  // A cancel that came too late does not hide that the file is in place.
  if (!answer.last.has_done()) co_return TransferFailure(answer);
  co_return input->size;
}

Task<absl::StatusOr<ProcessState>> Sandbox::StartProcess(
    HarnessCommand command, std::optional<TerminalSize> terminal,
    std::function<void(const ProcessState&)> on_end) {
  return processes_->Start(std::move(command), terminal, std::move(on_end));
}

Task<absl::StatusOr<ProcessReading>> Sandbox::ReadProcess(ProcessCursor cursor,
                                                          std::stop_token stop) {
  return processes_->Read(std::move(cursor), std::move(stop));
}

Task<absl::StatusOr<ProcessState>> Sandbox::WriteProcess(std::string id, std::string bytes,
                                                         bool close, std::stop_token stop) {
  return processes_->Write(std::move(id), std::move(bytes), close, std::move(stop));
}

absl::StatusOr<ProcessState> Sandbox::SignalProcess(const std::string& id, int signal) {
  return processes_->Signal(id, signal);
}

absl::StatusOr<ProcessState> Sandbox::ResizeTerminal(const std::string& id, TerminalSize size) {
  return processes_->Resize(id, size);
}

std::vector<ProcessState> Sandbox::ListProcesses() const { return processes_->List(); }

Task<absl::Status> Sandbox::Pause() { return link_->Pause(); }

void Sandbox::Resume() { link_->Resume(); }

Task<absl::Status> Sandbox::AwaitLoss() { return link_->AwaitLoss(); }

}  // namespace transom
