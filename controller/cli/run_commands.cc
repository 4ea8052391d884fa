#include <cstring>

#include "absl/strings/ascii.h"
#include "common/files.h"
#include "common/saved_text.h"
#include "common/text.h"
#include "controller/broker/outcome.h"
#include "controller/cli/commands.h"
#include "controller/cli/diff_view.h"
#include "controller/cli/evidence_view.h"
#include "controller/cli/live_view.h"
#include "controller/cli/request_flags.h"
#include "controller/cli/run_view.h"
#include "controller/cli/standard_streams.h"
#include "controller/cli/terminal_approver.h"
#include "controller/review/evidence.h"

namespace transom::cli {
namespace {

constexpr size_t kMaxTaskBytes = size_t{4} << 20;
// A longer diff would push the model's summary off the screen.
constexpr uint64_t kShownDiffLines = 100;

absl::StatusOr<RunRequest> MakeRequest(const Session& session, RunObserver* observer) {
  const Options& options = session.options;
  ASSIGN_OR_RETURN(RunRequest request, RequestFromFlags(session));
  request.observer = observer;
  if (const std::string parent = options.from + options.continues; !parent.empty()) {
    ASSIGN_OR_RETURN(request.parent, FindParent(session, parent));
    RETURN_IF_ERROR(RequireFiles(*request.parent));
  }
  return request;
}

absl::Status PrintChange(const Session& session, const store::Run& run) {
  const bool is_quiet = !run.error_code().empty() && run.change().files().empty();
  if (!run.has_change() || is_quiet) return absl::OkStatus();
  // Otherwise the model's last words are already just above.
  if (!session.out.IsSameFile(session.err)) PrintQuoted(session.out, run.output());
  ASSIGN_OR_RETURN(const Blobs blobs, session.broker->OpenChange(run));
  session.out.Print("\n");
  ASSIGN_OR_RETURN(const uint64_t lines, PrintStat(session.out, run.change(), blobs, kListedPaths));
  PrintLeftOut(session.out, run.change(), kListedPaths);
  if (lines == 0 || lines > kShownDiffLines) return absl::OkStatus();
  session.out.Print("\n");
  return PrintReadablePatch(session.out, run.change(), blobs);
}

void PrintError(const Session& session, const store::Run& run) {
  if (run.error_code().empty()) return;
  session.err.Print("transom: ", Style::kRed).PrintLine(run.error_message());
}

void PrintNextSteps(const Terminal& terminal, const store::Run& run, bool can_continue) {
  const std::string& id = run.id();
  terminal.Print("\n").PrintLine(
      Cat("Run ", id, ": ", run.status(), " (", DescribeSpend(run), "). Your files are unchanged."),
      Style::kBold);
  if (!run.change().files().empty()) {
    const std::string waivers = WaiversNeeded(run);
    terminal.PrintLine(Cat("  Read it:   transom diff ", id, ", or transom review ", id));
    // The waivers are not part of the command, so that nobody pastes them unread.
    terminal.Print(Cat("  Take it:   transom apply ", id))
        .PrintLine(waivers.empty() ? "" : Cat("  (it will object to: ", waivers, ")"), Style::kRed);
  }
  terminal.PrintLine(
      Cat("  Go on:     transom run ", can_continue ? "--continue " : "--from ", id, " \"...\""));
}

void PrintExecSummary(const Terminal& terminal, const store::Run& run) {
  const store::ChangeSet& change = run.change();
  if (run.signal() != 0 && !EndedWith(run, ErrorCode::kLimitExceeded)) {
    const char* name = sigabbrev_np(run.signal());
    terminal.PrintLine(Cat("transom: the command was killed by ",
                           name != nullptr ? Cat("SIG", name) : Cat("signal ", run.signal())));
  }
  if (!run.model().empty()) {
    terminal.PrintLine(Cat("transom: ", OneLine(run.model()), ": ", DescribeSpend(run)),
                       Style::kDim);
  }
  PrintChecks(terminal, run, kCheckOutputLines);
  PrintFlagTotals(terminal, change);
  if (change.files().empty() && change.left_out().empty()) return;
  const std::string left_out = change.left_out().empty()
                                   ? ""
                                   : Cat(", ", Count(change.left_out_size(), "path"), " left out");
  const std::string next = change.files().empty() ? Cat("`transom show ", run.id(), "` lists them")
                                                  : Cat("see `transom diff ", run.id(),
                                                        "`, then `transom apply ", run.id(), "`");
  terminal.PrintLine(Cat("transom: ", Count(change.files_size(), "file"), " changed in the copy",
                         left_out, "; ", next),
                     Style::kDim);
}

}  // namespace

absl::Status ReadTask(Session& session) {
  if (session.options.task != "-") return absl::OkStatus();
  if (isatty(STDIN_FILENO) == 1) session.err.PrintLine("Type the task, then press Ctrl-D.");
  const auto bytes = ReadAll(STDIN_FILENO, kMaxTaskBytes);
  if (bytes.ok()) {
    session.options.task = NormalizeSavedText(*bytes);
    return absl::OkStatus();
  }
  return Error(ErrorCode::kUsage, Cat("the task on stdin: ", MessageOf(bytes.status()),
                                      ". Give up to ", FormatBytes(kMaxTaskBytes), " of text."));
}

Task<CommandResult> RunCommand(const Session* session) {
  const Options& options = session->options;
  if (absl::StripAsciiWhitespace(options.task).empty()) {
    co_return Error(ErrorCode::kUsage, "the task is empty. Say what the model should do.");
  }
  LiveView view(session->err);
  TerminalApprover approver;
  CO_ASSIGN_OR_RETURN(RunRequest request, MakeRequest(*session, &view));
  request.approver = &approver;
  CO_ASSIGN_OR_RETURN(const store::Run run, co_await session->broker->Run(
                                                request, options.task, !options.continues.empty()));
  view.Settle();
  CO_RETURN_IF_ERROR(options.json ? PrintRecord(*session, run) : PrintChange(*session, run));
  if (!options.json) PrintChecks(session->out, run, kCheckOutputLines);
  PrintError(*session, run);
  if (!EndedWith(run, ErrorCode::kSandboxUnavailable)) {
    PrintNextSteps(session->err, run, request.policy.retention.content);
  }
  if (!run.error_code().empty()) co_return ExitStatusOf(*session, CodeNamed(run.error_code()));
  co_return AllChecksPassed(run) ? 0 : kExitFailed;
}

Task<CommandResult> ExecCommandLine(const Session* session) {
  const Options& options = session->options;
  LiveView view(session->err);
  CO_ASSIGN_OR_RETURN(const RunRequest request, MakeRequest(*session, &view));
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  StandardStreams streams(executor, session->out, session->err, options.json);
  if (options.gateway && !options.json) streams.OfferTerminal();
  ExecOutput output;
  const ExecCommand command{.argv = options.words,
                            .streams = &streams,
                            .output = options.json ? &output : nullptr,
                            .has_gateway = options.gateway};
  CO_ASSIGN_OR_RETURN(const store::Run run, co_await session->broker->Exec(request, command));
  PrintError(*session, run);
  if (options.json) {
    CO_RETURN_IF_ERROR(PrintRecord(*session, run, std::move(output)));
  } else {
    PrintExecSummary(session->err, run);
  }
  CO_RETURN_IF_ERROR(streams.write_status());
  if (EndedWith(run, ErrorCode::kLimitExceeded)) {
    // A burst can end well before the watchdog looks, but it is no success.
    co_return run.exit_code() != 0 ? run.exit_code() : kExitFailed;
  }
  if (!run.error_code().empty()) co_return ExitStatusOf(*session, CodeNamed(run.error_code()));
  co_return run.exit_code() != 0 || AllChecksPassed(run) ? run.exit_code() : kExitFailed;
}

}  // namespace transom::cli
