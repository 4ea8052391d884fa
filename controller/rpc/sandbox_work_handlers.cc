#include <sys/stat.h>

#include "controller/daemon/paging.h"
#include "controller/rpc/sandbox_fields.h"
#include "controller/rpc/sandbox_handlers.h"
#include "controller/rpc/upload.h"

namespace transom::sandbox_handlers {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
constexpr size_t kMaxToolNameFieldBytes = size_t{64} << 10;
constexpr int kLastSignal = 64;

template <typename Response>
Task<absl::Status> WritePieces(SandboxCall* call, std::string* (Response::*field)(),
                               std::string bytes) {
  Response response;
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    (response.*field)()->assign(bytes, at, kPieceBytes);
    CO_RETURN_IF_ERROR(co_await call->Write(&response));
  }
  co_return absl::OkStatus();
}

template <typename Response>
ByteSink SinkTo(SandboxCall* call, std::string* (Response::*field)()) {
  return [call, field](std::string bytes) { return WritePieces(call, field, std::move(bytes)); };
}

absl::Status CheckFilePath(const std::string& path) {
  if (path.empty()) return BadField("path", "is empty. Name a file.");
  return CheckPathField("path", path);
}

absl::StatusOr<FileRange> RangeFrom(const v1::ReadFileRequest& request) {
  RETURN_IF_ERROR(CheckFilePath(request.path()));
  if (request.offset() > INT64_MAX)
    return BadField("offset", "is past the largest file. Lower it.");
  FileRange range{.path = request.path(), .offset = request.offset()};
  if (request.has_length()) range.length = request.length();
  return range;
}

absl::StatusOr<FileTarget> TargetFrom(const v1::WriteFileRequest& request) {
  RETURN_IF_ERROR(CheckFilePath(request.path()));
  if (request.mode() > ALLPERMS) {
    return BadField("mode",
                    "is above 07777. Give only permission bits, such as 0644, which is 420.");
  }
  FileTarget target{.path = request.path()};
  if (request.has_mode()) target.mode = request.mode();
  return target;
}

Task<absl::Status> ExecuteAndReport(SandboxCall* call, HarnessCommand command,
                                    HarnessStreams streams) {
  CO_ASSIGN_OR_RETURN(
      const CommandEnd end,
      co_await call->sandbox()->Execute(std::move(command), std::move(streams), call->context()));
  v1::ExecuteResponse last;
  *last.mutable_exit() = ToV1(end);
  call->Answer(last);
  co_return absl::OkStatus();
}

}  // namespace

Reply<v1::ListToolsResponse> ListTools(SandboxCall* call, v1::ListToolsRequest /*request*/) {
  v1::ListToolsResponse response;
  for (const ToolDescription& tool : call->sandbox()->tools()) {
    v1::Tool& wire = *response.add_tools();
    wire.set_name(tool.name);
    wire.set_description(WireText(tool.description, SIZE_MAX));
    wire.set_input_schema(WireText(tool.parameters, SIZE_MAX));
  }
  co_return response;
}

// A model wrote the name and the arguments, so what is wrong with them is for the gate to say.
Reply<v1::CallToolResponse> CallTool(SandboxCall* call, v1::CallToolRequest request) {
  if (request.name().size() > kMaxToolNameFieldBytes) {
    co_return BadField("name", "is longer than any tool's. ListTools gives the names.");
  }
  ToolRequest asked;
  asked.name = request.name();
  asked.arguments = std::move(*request.mutable_arguments());
  CO_ASSIGN_OR_RETURN(const ToolOutcome outcome,
                      co_await call->sandbox()->CallTool(std::move(asked), call->context()));
  v1::CallToolResponse response;
  response.set_text(WireText(outcome.text, SIZE_MAX));
  response.set_is_error(outcome.is_error);
  *response.mutable_call() = ToV1(outcome.call);
  co_return response;
}

Task<absl::Status> Execute(Daemon* daemon, Rpc rpc, v1::ExecuteRequest request) {
  SandboxCall call(daemon, rpc);
  CO_RETURN_IF_ERROR(co_await call.Begin(&request));
  if (call.claim().repeated()) {
    v1::ExecuteResponse kept;
    co_return co_await call.StreamAgain(&kept);
  }
  CO_ASSIGN_OR_RETURN(HarnessCommand command, CommandFrom(request.command()));
  const bool has_input = request.open_stdin() || !request.stdin().empty();
  Upload input(rpc, request, &v1::ExecuteRequest::mutable_stdin, "stdin");
  HarnessStreams streams;
  if (has_input) streams.input = input.Source();
  streams.output = SinkTo(&call, &v1::ExecuteResponse::mutable_stdout);
  streams.errors = SinkTo(&call, &v1::ExecuteResponse::mutable_stderr);
  streams.max_output_bytes = call.sandbox()->policy().limits.transfer;
  if (request.has_max_output_bytes()) {
    streams.max_output_bytes = std::min(streams.max_output_bytes, request.max_output_bytes());
  }
  CO_RETURN_IF_ERROR(call.claim().Record(request.sandbox_id()));
  absl::Status status = co_await ExecuteAndReport(&call, std::move(command), std::move(streams));
  co_return call.End(std::move(status), /*ran=*/input.malformed());
}

Task<absl::Status> ReadFile(Daemon* daemon, Rpc rpc, v1::ReadFileRequest request) {
  SandboxCall call(daemon, rpc);
  CO_RETURN_IF_ERROR(co_await call.Begin(&request));
  CO_ASSIGN_OR_RETURN(const FileRange range, RangeFrom(request));
  const ByteSink sink = SinkTo(&call, &v1::ReadFileResponse::mutable_data);
  co_return (co_await call.sandbox()->ReadFile(range, sink, call.stop())).status();
}

Task<absl::Status> WriteFile(Daemon* daemon, Rpc rpc, v1::WriteFileRequest request) {
  SandboxCall call(daemon, rpc);
  Upload upload(rpc, request, &v1::WriteFileRequest::mutable_data, "data");
  CO_RETURN_IF_ERROR(co_await call.Begin(&request));
  v1::WriteFileResponse response;
  if (call.claim().repeated()) {
    CO_ASSIGN_OR_RETURN(const std::string sha256, co_await upload.Drain());
    CO_RETURN_IF_ERROR(call.claim().RequireUpload(sha256));
    co_return call.AnswerAgain(&response);
  }
  CO_ASSIGN_OR_RETURN(const FileTarget target, TargetFrom(request));
  // Nothing changes before the last byte, so an upload that is cut short does not use up its id.
  Upload::OnWhole record;
  if (call.claim().first()) {
    record = [&](const std::string& sha256) {
      return call.claim().Record(request.sandbox_id(), sha256);
    };
  }
  const ByteSource source = upload.Source(record);
  const absl::StatusOr<uint64_t> size =
      co_await call.sandbox()->WriteFile(target, source, call.stop());
  if (size.ok()) {
    response.set_size(*size);
    call.Answer(response);
  }
  co_return call.End(size.status());
}

Task<absl::Status> ExportTar(Daemon* daemon, Rpc rpc, v1::ExportTarRequest request) {
  SandboxCall call(daemon, rpc);
  CO_RETURN_IF_ERROR(co_await call.Begin(&request));
  CO_RETURN_IF_ERROR(CheckPathField("path", request.path()));
  const ByteSink sink = SinkTo(&call, &v1::ExportTarResponse::mutable_data);
  co_return (co_await call.sandbox()->ExportTar(request.path(), sink, call.stop())).status();
}

Reply<v1::Process> StartProcess(SandboxCall* call, v1::StartProcessRequest request) {
  CO_ASSIGN_OR_RETURN(HarnessCommand command, CommandFrom(request.command()));
  std::optional<TerminalSize> terminal;
  if (request.has_terminal()) {
    CO_ASSIGN_OR_RETURN(terminal, TerminalFrom(request.terminal()));
  }
  CO_ASSIGN_OR_RETURN(
      const ProcessState process,
      co_await call->sandbox()->StartProcess(std::move(command), terminal, call->context()));
  co_return ToV1(process);
}

Reply<v1::ReadProcessResponse> ReadProcess(SandboxCall* call, v1::ReadProcessRequest request) {
  CO_RETURN_IF_ERROR(CheckIdField("process_id", request.process_id()));
  ProcessCursor cursor;
  cursor.id = request.process_id();
  cursor.output_offset = request.stdout_offset();
  cursor.errors_offset = request.stderr_offset();
  CO_ASSIGN_OR_RETURN(cursor.wait, DurationFrom("wait", request.wait()));
  CO_ASSIGN_OR_RETURN(ProcessReading reading,
                      co_await call->sandbox()->ReadProcess(cursor, call->stop()));
  v1::ReadProcessResponse response;
  *response.mutable_stdout() = ToV1(std::move(reading.output));
  *response.mutable_stderr() = ToV1(std::move(reading.errors));
  *response.mutable_process() = ToV1(reading.state);
  co_return response;
}

Reply<v1::Process> WriteProcess(SandboxCall* call, v1::WriteProcessRequest request) {
  CO_RETURN_IF_ERROR(CheckIdField("process_id", request.process_id()));
  CO_ASSIGN_OR_RETURN(const ProcessState process,
                      co_await call->sandbox()->WriteProcess(request.process_id(),
                                                             std::move(*request.mutable_data()),
                                                             request.close_stdin(), call->stop()));
  co_return ToV1(process);
}

Reply<v1::Process> SignalProcess(SandboxCall* call, v1::SignalProcessRequest request) {
  CO_RETURN_IF_ERROR(CheckIdField("process_id", request.process_id()));
  if (request.signal() < 1 || request.signal() > kLastSignal) {
    co_return BadField("signal", "must be from 1 to 64, such as 15 for SIGTERM.");
  }
  CO_ASSIGN_OR_RETURN(const ProcessState process,
                      call->sandbox()->SignalProcess(request.process_id(), request.signal()));
  co_return ToV1(process);
}

Reply<v1::Process> ResizeTerminal(SandboxCall* call, v1::ResizeTerminalRequest request) {
  CO_RETURN_IF_ERROR(CheckIdField("process_id", request.process_id()));
  CO_ASSIGN_OR_RETURN(const TerminalSize size, TerminalFrom(request.terminal()));
  CO_ASSIGN_OR_RETURN(const ProcessState process,
                      call->sandbox()->ResizeTerminal(request.process_id(), size));
  co_return ToV1(process);
}

Reply<v1::ListProcessesResponse> ListProcesses(SandboxCall* call,
                                               v1::ListProcessesRequest request) {
  CO_ASSIGN_OR_RETURN(const Page page, Page::Parse(request.page_size(), request.page_token(),
                                                   Cat("processes of ", request.sandbox_id())));
  CO_ASSIGN_OR_RETURN(std::vector<ProcessState> processes, call->sandbox()->ListProcesses());
  v1::ListProcessesResponse response;
  response.set_next_page_token(page.Select(
      processes, [](const ProcessState& process) { return NumberKey(process.number); }));
  for (const ProcessState& process : processes) *response.add_processes() = ToV1(process);
  co_return response;
}

}  // namespace transom::sandbox_handlers
