#include "controller/broker/agent_run.h"

#include <set>

#include "common/text.h"
#include "controller/agent/agent.h"
#include "controller/agent/system_prompt.h"
#include "controller/async/offload.h"
#include "controller/broker/audited_model.h"
#include "controller/broker/checks.h"
#include "controller/broker/gated_calls.h"
#include "controller/broker/record_fields.h"
#include "controller/broker/retry_message.h"
#include "controller/gateway/model_client.h"

namespace transom {
namespace {

// It is often a link to another agent's file.
std::string ReadAgentsFile(const Snapshot& snapshot) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  return snapshot.ReadThroughLinks("AGENTS.md", kMaxBytes).value_or(Snapshot::File()).content;
}

// A message from the user's side is never shortened, so it must leave room in a small window.
size_t RoomForCheckOutput(const Policy& policy) {
  constexpr uint64_t kMostBytes = uint64_t{16} << 10;
  const uint64_t bytes = std::min(policy.limits.output, kMostBytes);
  const std::optional<int64_t> window = policy.model.context_window;
  return window ? std::min<uint64_t>(bytes, *window / 4) : bytes;
}

class GatedHost final : public AgentHost {
 public:
  GatedHost(ActiveRun* run, Gate gate, AgentTask task)
      : run_(run),
        observer_(run->request().observer),
        calls_(run, std::move(gate), GatedCalls::Loop::kOwn),
        task_(std::move(task)) {}

  Task<absl::Status> Work(Sandbox* /*sandbox*/) {
    const Gate& gate = calls_.gate();
    const Policy& policy = run_->request().policy;
    const AgentJob job{.system_prompt = BuildSystemPrompt(Facts()),
                       .history = std::move(task_.history),
                       .task = task_.text,
                       .tools = gate.tools(),
                       .budget = policy.budget,
                       .prices = policy.model.usd_per_million,
                       .context_window = policy.model.context_window};
    const std::unique_ptr<ModelClient> model =
        WithAudit(MakeModelClient(task_.endpoint), &journal(), job.prices);
    const AgentResult result = co_await RunAgent(model.get(), this, job, run_->stop());
    SetUsage(run_->record(), result.usage);
    run_->record().set_output(result.output);
    co_return result.status;
  }

  Task<absl::StatusOr<ToolReply>> CallTool(ToolRequest request) override {
    const CallContext context{.approver = run_->request().approver, .stop = run_->stop()};
    CO_ASSIGN_OR_RETURN(ToolOutcome outcome, co_await calls_.Call(std::move(request), context));
    co_return ToolReply{.text = std::move(outcome.text), .is_error = outcome.is_error};
  }

  absl::Status Record(const Message& message, const AgentUsage& usage) override {
    RETURN_IF_ERROR(journal().AddToTranscript(message));
    if (message.role != Message::Role::kAssistant || usage.requests == 0) return absl::OkStatus();
    // So that a run that is killed still shows what it spent.
    SetUsage(run_->record(), usage);
    return journal().Save(run_->record());
  }

  Task<absl::StatusOr<std::string>> CheckWork() override {
    const Policy& policy = run_->request().policy;
    const bool can_mend = !policy.workspace.read_only && !calls_.gate().OffersOnlyCustomTools();
    if (run_->record().checks().empty() || !can_mend) co_return "";
    const absl::StatusOr<store::ChangeSet> change = co_await CheckSoFar(run_);
    if (!change.ok()) {
      CO_RETURN_IF_ERROR(UnlessWorkStands(change.status()));
      co_return "";
    }
    // The model has been told about this very change, and has nothing new.
    if (!checked_.insert(change->patch_sha256()).second) co_return "";
    const store::Run record = run_->record();
    const auto write = [&] { return RetryMessage(record, *change, RoomForCheckOutput(policy)); };
    const std::string message = co_await Offload(write);
    co_return key().Redact(message);
  }

  void ShowText(std::string_view piece) override { observer_->OnText(piece); }
  void ShowNotice(std::string_view line) override { observer_->OnNotice(line); }

 private:
  const Secret& key() const { return task_.endpoint->key; }
  RunJournal& journal() const { return run_->journal(); }

  PromptFacts Facts() const {
    const Policy& policy = run_->request().policy;
    const store::Run& record = run_->record();
    PromptFacts facts{.workspace = record.directory(),
                      .read_only = policy.workspace.read_only,
                      .tools = calls_.gate().tools(),
                      .instructions = policy.instructions,
                      .agents_md = key().Redact(ReadAgentsFile(run_->snapshot())),
                      .only_custom_tools = calls_.gate().OffersOnlyCustomTools()};
    for (const store::Check& check : record.checks()) {
      facts.checks.push_back({key().Redact(check.name()), key().Redact(check.command())});
    }
    facts.protect.assign(record.protect().begin(), record.protect().end());
    return facts;
  }

  // The model had finished, so the end of budget.time only rules out another try. So does a
  // daemon that is too busy. A change that cannot be exported is reported when the run ends.
  absl::Status UnlessWorkStands(const absl::Status& failure) const {
    const absl::Status& cause = run_->stop().stop_requested() ? run_->stop_reason() : failure;
    const ErrorCode code = CodeOf(cause);
    const bool stands = code == ErrorCode::kBudgetExceeded || code == ErrorCode::kChangeTooLarge ||
                        code == ErrorCode::kOverloaded;
    return stands ? absl::OkStatus() : cause;
  }

  ActiveRun* run_;
  RunObserver* observer_;
  GatedCalls calls_;
  AgentTask task_;
  std::set<std::string> checked_;  // The digests of the changes that checks have run on.
};

}  // namespace

Task<absl::StatusOr<store::Run>> ConductAgentRun(RunServices services, RunRequest request,
                                                 AgentTask task) {
  CO_ASSIGN_OR_RETURN(Gate gate, GateFor(request, *services.environment));
  task.text = ToValidUtf8(task.endpoint->key.Redact(task.text));
  store::Run record;
  record.set_kind("run");
  record.set_task(task.text);
  record.set_model(task.endpoint->model.name);
  const absl::Duration time_budget = request.policy.budget.time;
  ActiveRun run(services, std::move(request), std::move(record));
  run.journal().redactor().AddKey(task.endpoint->key);
  run.journal().redactor().AddCredentialsOf(task.endpoint->model);
  GatedHost host(&run, std::move(gate), std::move(task));
  const ActiveRun::Work work = std::bind_front(&GatedHost::Work, &host);
  co_return co_await run.Conduct(work, time_budget);
}

}  // namespace transom
