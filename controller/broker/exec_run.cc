#include "controller/broker/exec_run.h"

#include <array>
#include <cstring>

#include "absl/strings/str_join.h"
#include "common/head_tail.h"
#include "common/shell_word.h"
#include "common/text.h"
#include "controller/broker/key_guard.h"
#include "controller/broker/record_fields.h"
#include "controller/egress/agent_gateway.h"

namespace transom {
namespace {

// Passes the streams on, and keeps both ends of each for the record.
class RecordingStreams final : public CommandStreams {
 public:
  RecordingStreams(CommandStreams* next, size_t limit)
      : next_(next), kept_{HeadTail(limit), HeadTail(limit)} {}

  runner::Execute::Input input_kind() const override { return next_->input_kind(); }
  void RequestInput(std::function<void(std::string)> deliver) override {
    next_->RequestInput(std::move(deliver));
  }
  Task<bool> Write(int stream, std::string bytes) override {
    kept_[stream - 1].Append(bytes);
    return next_->Write(stream, std::move(bytes));
  }
  void Abandon() override { next_->Abandon(); }
  runner::WindowSize LendTerminal(const ResizeHandler& on_resize) override {
    return next_->LendTerminal(on_resize);
  }
  void TakeTerminalBack() override { next_->TakeTerminalBack(); }

  store::Stream Kept(int stream, const std::vector<Secret>& keys) const {
    HeadTail::Excerpt excerpt = kept_[stream - 1].Render();
    for (const Secret& key : keys) excerpt.text = key.Redact(excerpt.text);
    store::Stream stored;
    stored.set_kept(std::move(excerpt.text));
    stored.set_dropped_bytes(excerpt.dropped_bytes);
    return stored;
  }

 private:
  CommandStreams* next_;
  std::array<HeadTail, 2> kept_;
};

std::string SpawnFailure(const std::string& program, int error) {
  const char* advice = error == ENOENT
                           ? " `transom policy explain` lists the sandbox's PATH and folders, and "
                             "sandbox.mounts adds one; for a shell line, use `-- sh -c '...'`."
                           : "";
  return Cat("transom: cannot run ", OneLine(program), ": ", std::strerror(error), ".", advice,
             "\n");
}

Task<absl::Status> ExecuteAndRecord(ActiveRun* run, const ExecCommand* command,
                                    const std::vector<Secret>* keys, Sandbox* sandbox) {
  CO_RETURN_IF_ERROR(run->journal().Exec(run->record()));
  const Limits& limits = run->request().policy.limits;
  RecordingStreams streams(command->streams,
                           command->output != nullptr ? limits.transfer : limits.output);
  const std::stop_callback on_stop(run->stop(), [&streams] { streams.Abandon(); });
  const absl::StatusOr<CommandEnd> exit = co_await sandbox->Execute(command->argv, &streams);
  if (exit.ok()) {
    run->record().set_exit_code(exit->code & 0xFF);
    run->record().set_signal(exit->signal);
  }
  if (exit.ok() && exit->spawn_errno != 0) {
    const std::string message = SpawnFailure(command->argv[0], exit->spawn_errno);
    co_await streams.Write(2, message);
  }
  ExecOutput output{streams.Kept(1, *keys), streams.Kept(2, *keys)};
  const absl::Status recorded =
      run->journal().ExecResult(run->record(), output.standard_output, output.standard_error);
  if (recorded.ok() && command->output != nullptr) *command->output = std::move(output);
  absl::Status status = exit.status();
  status.Update(recorded);
  if (status.ok() && !exit->limit_notes.empty()) {
    co_return Error(ErrorCode::kLimitExceeded, Cat(absl::StrJoin(exit->limit_notes, "\n"),
                                                   " To allow more, raise it in the policy."));
  }
  co_return status;
}

Task<void> KeepOutcome(Task<absl::Status> work, absl::Status* outcome) {
  *outcome = co_await std::move(work);
}

Task<absl::Status> WorkWithGateway(ActiveRun* run, AgentGateway* gateway, ActiveRun::Work work,
                                   Sandbox* sandbox) {
  const ServiceHooks hooks{.log = std::bind_front(&RunJournal::Brokered, &run->journal()),
                           .fail = std::bind_front(&ActiveRun::Stop, run)};
  gateway->Attach(hooks, [run](const AgentUsage& usage) {
    SetUsage(run->record(), usage);
    return run->journal().Save(run->record());
  });
  absl::Status outcome;
  co_await ServePortDuring(KeepOutcome(work(sandbox), &outcome), sandbox->TakeListener(), gateway,
                           run->stop());
  outcome.Update(gateway->budget_status());
  co_return outcome;
}

}  // namespace

Task<absl::StatusOr<store::Run>> ConductExecRun(RunServices services, RunRequest request,
                                                ExecCommand command) {
  const std::vector<Secret> keys = KnownKeys(request, *services.environment);
  CO_RETURN_IF_ERROR(KeepKeysOut(keys, request.policy, command.argv));
  store::Run record;
  record.set_kind("exec");
  record.set_task(absl::StrJoin(command.argv, " ", [](std::string* line, const std::string& word) {
    *line += ShellWord(word);
  }));
  std::unique_ptr<AgentGateway> gateway;
  if (command.has_gateway) {
    record.set_model(request.endpoint->model.name);
    CO_ASSIGN_OR_RETURN(gateway, AgentGateway::Make(request.endpoint, request.policy.budget));
  }
  ActiveRun run(services, std::move(request), std::move(record));
  const ActiveRun::Work work = std::bind_front(ExecuteAndRecord, &run, &command, &keys);
  if (gateway == nullptr) co_return co_await run.Conduct(work, absl::InfiniteDuration());
  run.OpenPort(gateway->Variables());
  run.journal().redactor().AddKey(gateway->token());
  const ActiveRun::Work served = std::bind_front(WorkWithGateway, &run, gateway.get(), work);
  co_return co_await run.Conduct(served, run.request().policy.budget.time);
}

}  // namespace transom
