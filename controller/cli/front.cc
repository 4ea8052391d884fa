#include "controller/cli/front.h"

#include <algorithm>
#include <csignal>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include "controller/async/offload.h"
#include "controller/broker/store_ledger.h"
#include "controller/broker/warm_up.h"
#include "controller/cli/bundle_commands.h"
#include "controller/cli/commands.h"
#include "controller/cli/programs.h"
#include "controller/cli/review_commands.h"
#include "controller/doctor/finding.h"
#include "controller/review/apply.h"
#include "controller/store/state_folder.h"

namespace transom::cli {
namespace {

constexpr CommandRow kCommands[] = {
    {.name = "run", .stoppable = RunCommand, .read_input = ReadTask},
    {.name = "extract",
     .stoppable = ExtractCommand,
     .when_stopped = "stopping",
     .read_input = ReadExtractInput},
    {.name = "exec", .stoppable = ExecCommandLine},
    // It says nothing when stopped, because its stderr may be as stuck as its stdout.
    {.name = "mcp", .stoppable = McpCommand, .uses_store = false, .when_stopped = ""},
    {.name = "check", .stoppable = CheckAgainCommand, .when_stopped = "stopping"},
    {.name = "demo", .stoppable = DemoCommand},
    {.name = "doctor", .stoppable = DoctorCommand, .when_stopped = "stopping"},
    {.name = "list", .plain = OnOwnStore<ListCommand>},
    {.name = "show", .plain = OnOwnStore<ShowCommand>},
    {.name = "diff", .plain = OnOwnStore<DiffCommand>},
    {.name = "apply", .plain = OnOwnStore<ApplyCommand>},
    {.name = "revert", .plain = OnOwnStore<RevertCommand>},
    {.name = "discard", .plain = OnOwnStore<DiscardCommand>},
    {.name = "export", .plain = OnOwnStore<ExportCommand>},
    {.name = "verify", .plain = VerifyCommand, .uses_store = false},
    {.name = "key", .plain = KeyCommand, .uses_store = false},
    {.name = "gc", .plain = GcCommand},
    {.name = "audit", .plain = AuditCommand},
    {.name = "audit verify", .plain = AuditVerifyCommand},
    {.name = "token create", .plain = TokenCreateCommand},
    {.name = "token list", .plain = TokenListCommand},
    {.name = "token revoke", .plain = TokenRevokeCommand},
    {.name = "policy init", .plain = PolicyInitCommand, .uses_store = false},
    {.name = "policy check", .plain = PolicyCheckCommand, .uses_store = false},
    {.name = "policy explain", .plain = PolicyExplainCommand},
    {.name = "policy test", .plain = PolicyTestCommand, .uses_store = false},
};

// Runs the I/O thread until `task` ends.
template <typename Result>
Result Await(asio::io_context& io, Task<Result> task) {
  Result result;
  io.restart();
  asio::co_spawn(io, std::move(task), [&](const std::exception_ptr& thrown, Result value) {
    if (thrown) std::rethrow_exception(thrown);
    result = std::move(value);
    io.stop();
  });
  io.run();
  return result;
}

// The first signal stops the run and keeps its diff. A second one ends the process, and the next
// command recovers the diff.
CommandResult RunStoppable(asio::io_context& io, const CommandRow& row, Session& session) {
  std::stop_source stop;
  session.stop = stop.get_token();
  asio::signal_set signals(io, SIGINT, SIGTERM);
  // Under nohup it is ignored, and should stay so.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) signals.add(SIGHUP);
  signals.async_wait([&](boost::system::error_code error, int /*signal*/) {
    if (error) return;
    signals.remove(SIGINT);
    signals.remove(SIGTERM);
    stop.request_stop();
    if (!row.when_stopped.empty()) session.err.PrintLine(Cat("\ntransom: ", row.when_stopped));
  });
  return Await(io, row.stoppable(&session));
}

// A failure is not fatal: `discard` may be how the user makes room.
void Recover(asio::io_context& io, const Session& session) {
  const auto announce = [&session](const store::Run& run) {
    session.err.PrintLine(Cat("transom: recovering the diff of interrupted run ", run.id()));
  };
  const absl::Status recovered = Await(io, session.broker->RecoverInterrupted(announce));
  if (!recovered.ok()) session.err.PrintLine(Cat("transom: ", MessageOf(recovered)));
  const absl::Status settled =
      SettleReleases(StoreLedger(session.broker), session.broker->state_folder());
  if (!settled.ok()) {
    session.err.PrintLine(
        Cat("transom: an earlier apply or revert is not recorded yet: ", MessageOf(settled)));
  }
}

// Otherwise their user could take them for the daemon's.
void SayIfNotTheDaemons(const Session& session) {
  constexpr std::string_view kOwnStoreCommands[] = {
      "run", "exec", "demo", "mcp", "gc", "audit", "audit verify", "check", "extract"};
  if (Lookup(session.environment, "TRANSOM_ADDRESS").empty() ||
      std::ranges::count(kOwnStoreCommands, session.options.command) == 0) {
    return;
  }
  session.err.PrintLine(Cat("transom: `", session.options.command, "` uses your own store, ",
                            session.broker->state_folder(),
                            ", and not the daemon at TRANSOM_ADDRESS."));
}

// It needs no store, so that no command leaves a tree half written.
void RecoverTrees(const Session& session) {
  const auto state_folder = NameStateFolder(session.environment);
  if (!state_folder.ok()) return;
  for (const std::string& notice :
       RecoverApplies(*state_folder, session.options.WorkspaceOrHere())) {
    session.err.PrintLine(Cat("transom: ", notice));
  }
}

CommandResult DispatchRow(const CommandRow& row, Session& session) {
  RecoverTrees(session);
  if (!row.uses_store && row.plain != nullptr) return row.plain(session);
  if (row.read_input != nullptr) RETURN_IF_ERROR(row.read_input(session));
  asio::io_context io(1);
  const PoolScope pool;
  if (!row.uses_store) return RunStoppable(io, row, session);
  const bool makes_run = row.name == "run" || row.name == "exec";
  const std::future<void> warm_up = makes_run ? WarmUpForRun() : std::future<void>();
  ASSIGN_OR_RETURN(const std::string runner, SiblingProgram("transom-runner"));
  ASSIGN_OR_RETURN(const auto broker, Broker::Open(session.environment, runner));
  session.broker = broker.get();
  if (const std::string& notice = broker->store().upgrade_notice(); !notice.empty()) {
    session.err.PrintLine(Cat("transom: ", notice));
  }
  SayIfNotTheDaemons(session);
  Recover(io, session);
  return row.plain != nullptr ? row.plain(session) : RunStoppable(io, row, session);
}

CommandResult Dispatch(std::span<const CommandRow> rows, Session& session) {
  if (session.options.broken == "list") return ListBreaksCommand(session);
  for (const CommandRow& row : rows) {
    if (row.name == session.options.command) return DispatchRow(row, session);
  }
  return Error(ErrorCode::kInternal, "that command has no handler");
}

CommandResult ParseAndDispatch(const std::vector<std::string>& arguments,
                               std::span<const CommandRow> rpc_commands, Session& session) {
  try {
    RETURN_IF_ERROR(ParseOptions(arguments, session.options));
    if (!session.options.text.empty()) {
      session.out.Print(session.options.text);
      return 0;
    }
    if (!NeedsRpc(session.options.command, session.environment))
      return Dispatch(kCommands, session);
    if (rpc_commands.empty()) return ExecRpcProgram(arguments);
    return Dispatch(rpc_commands, session);
  } catch (const std::exception& error) {
    return Error(ErrorCode::kInternal, error.what());
  }
}

}  // namespace

int ExitStatusOf(const Session& session, ErrorCode code) {
  if (session.options.command == "exec") {
    if (code == ErrorCode::kCancelled) return kExitInterrupted;
    return code == ErrorCode::kTimedOut ? kExitTimedOut : kExitOwnFailure;
  }
  const bool is_usage = code == ErrorCode::kUsage || code == ErrorCode::kBadPolicy ||
                        code == ErrorCode::kMissingKey || code == ErrorCode::kBadWorkspace;
  return is_usage ? kExitUsage : kExitFailed;
}

int Main(const std::vector<std::string>& arguments, std::span<const CommandRow> rpc_commands) {
  if (!PrepareProcess()) return kExitOwnFailure;
  const Environment environment = ReadEnvironment();
  Session session{.environment = environment,
                  .out = Terminal(STDOUT_FILENO, environment),
                  .err = Terminal(STDERR_FILENO, environment)};
  const CommandResult result = ParseAndDispatch(arguments, rpc_commands, session);
  if (result.ok()) return *result;
  session.err.EraseLine();
  session.err.Print("transom: ", Style::kRed).PrintLine(MessageOf(result.status()));
  if (const std::string& command = session.options.command; session.options.json) {
    const bool is_kind = command == "run" || command == "exec" || command == "extract";
    session.out.WriteExact(command == "doctor"
                               ? doctor::FailureJson(result.status())
                               : FailureRecordJson(is_kind ? command : "", result.status()));
  }
  return ExitStatusOf(session, CodeOf(result.status()));
}

}  // namespace transom::cli
