#include "controller/broker/gated_calls.h"

#include "absl/cleanup/cleanup.h"
#include "common/text.h"
#include "controller/async/alarm.h"
#include "controller/broker/key_guard.h"
#include "controller/broker/run_origin.h"
#include "controller/gate/custom_tool.h"

namespace transom {

absl::StatusOr<Gate> GateFor(const RunRequest& request, const Environment& environment) {
  ASSIGN_OR_RETURN(const std::string workspace, WorkspaceOf(request));
  ASSIGN_OR_RETURN(const std::string directory, DirectoryOf(request));
  ASSIGN_OR_RETURN(Gate gate, Gate::Create(request.policy, directory));
  RETURN_IF_ERROR(CheckToolFiles(request.policy, environment, workspace));
  return gate;
}

absl::Duration GatedCalls::TimeLeft() const {
  if (loop_ == Loop::kOwn || run_->request().timeout) return absl::InfiniteDuration();
  const Clock::time_point now = Clock::now();
  Clock::duration spent = time_spent_;
  for (const Clock::time_point since : running_since_) spent += now - since;
  return run_->request().policy.budget.time - absl::FromChrono(spent);
}

absl::Status GatedCalls::TimeIsSpent() const {
  return Error(ErrorCode::kBudgetExceeded,
               Cat("This sandbox's tool calls have used their ",
                   absl::FormatDuration(run_->request().policy.budget.time),
                   " (budget.time in the policy), so no more can run. The files are kept."));
}

absl::StatusOr<CheckedCall> GatedCalls::Check(const ToolRequest& request) {
  if (loop_ == Loop::kOwn) return gate_.Check(request);
  store::Usage& usage = *run_->record().mutable_usage();
  if (usage.tool_calls() >= run_->request().policy.budget.tool_calls) {
    return Error(
        ErrorCode::kBudgetExceeded,
        Cat("This sandbox has used its ", Count(usage.tool_calls(), "tool call"),
            " (budget.tool_calls in the policy), so no more can run. The files are kept."));
  }
  if (TimeLeft() <= absl::ZeroDuration()) return TimeIsSpent();
  usage.set_tool_calls(usage.tool_calls() + 1);
  RETURN_IF_ERROR(KeepKeysOutOf(run_->keys(), "The call", request.arguments));
  return gate_.Check(request);
}

std::string GatedCalls::WithoutKeys(std::string text) const {
  for (const Secret& key : run_->keys()) text = key.Redact(text);
  return text;
}

Task<absl::StatusOr<ToolOutcome>> GatedCalls::Call(ToolRequest request, CallContext context) {
  RunJournal& journal = run_->journal();
  RunObserver* observer = run_->request().observer;
  observer->OnRequest(request);
  absl::StatusOr<CheckedCall> checked = Check(request);
  const bool asks = checked.ok() && checked->question();
  std::string reviewer;
  std::optional<ApprovedCall> approved;
  absl::Status verdict = checked.status();
  if (checked.ok()) {
    absl::StatusOr<ApprovedCall> admitted =
        co_await Gate::Admit(*std::move(checked), context.approver, context.stop, &reviewer);
    verdict = admitted.status();
    if (admitted.ok()) approved.emplace(*std::move(admitted));
  }
  ToolOutcome outcome;
  store::Call& call = outcome.call;
  call.set_tool(ToValidUtf8(Utf8Prefix(request.name, 128)));
  call.set_allowed(verdict.ok());
  call.set_reason(verdict.ok() && asks ? "A person approved it."
                                       : WithoutKeys(ToValidUtf8(MessageOf(verdict))));
  call.set_summary(SummarizeCall(request));
  // A call that cannot be recorded does not run.
  int64_t number = 0;
  const Store::Work record = [&]() -> absl::Status {
    if (asks) RETURN_IF_ERROR(journal.Approval(request, call, reviewer));
    ASSIGN_OR_RETURN(number, journal.Decision(request, call));
    return run_->SaveCounts();
  };
  CO_RETURN_IF_ERROR(journal.Gather(record));
  observer->OnCall(call);
  if (!approved) {
    outcome.text = Cat("Denied: ", call.reason());
    outcome.is_error = true;
    co_return outcome;
  }

  absl::StatusOr<runner::ToolResult> raw =
      co_await DispatchInTime(*std::move(approved), context.stop);
  if (!raw.ok()) {
    // Otherwise the run's `end` accounts for the call.
    const bool goes_on = loop_ == Loop::kClients && !run_->stop().stop_requested();
    if (goes_on) CO_RETURN_IF_ERROR(journal.Result(number, MessageOf(raw.status()), true));
    co_return raw.status();
  }
  raw->set_text(WithoutKeys(std::move(*raw->mutable_text())));
  const runner::ToolResult result = gate_.CheckResult(*raw, Secret());
  CO_RETURN_IF_ERROR(journal.Result(number, result.text(), result.is_error()));
  CO_RETURN_IF_ERROR(run_->SaveCounts());
  observer->OnResult(call, result.text(), result.is_error());
  outcome.text = result.text();
  outcome.is_error = result.is_error();
  co_return outcome;
}

Task<absl::StatusOr<runner::ToolResult>> GatedCalls::DispatchInTime(ApprovedCall call,
                                                                    std::stop_token stop) {
  std::stop_source stop_call;
  const std::stop_callback pass_on(stop, [&stop_call] { stop_call.request_stop(); });
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  const Alarm budget(executor, TimeLeft(), [&stop_call] { stop_call.request_stop(); });
  const auto since = running_since_.insert(running_since_.end(), Clock::now());
  absl::StatusOr<runner::ToolResult> result =
      co_await Dispatch(std::move(call), stop_call.get_token());
  time_spent_ += Clock::now() - *since;
  running_since_.erase(since);
  if (CodeOf(result.status()) != ErrorCode::kCancelled || stop.stop_requested()) co_return result;
  runner::ToolResult cut_short;
  cut_short.set_text(Cat("The call was stopped. ", MessageOf(TimeIsSpent())));
  cut_short.set_is_error(true);
  co_return cut_short;
}

Task<absl::StatusOr<CustomToolResult>> GatedCalls::CallInTurn(ApprovedCall call,
                                                              std::stop_token stop) {
  if (const auto& value = call.custom_tool()->policy.value) co_return ResultOfOutput(call, *value);
  const RunServices& services = run_->services();
  ToolSite site{
      .store = services.store,
      .launcher = services.launcher,
      .environment = services.environment,
      .policy = &run_->request().policy,
      .private_paths = PrivatePathsOf(run_->request(), services.store->folder()),
      .workspace = run_->record().workspace(),
      .limits = run_->record().limits().empty() ? nullptr : run_->record().mutable_limits()};
  const bool has_turn = co_await tool_turns_->Take(stop);
  if (!has_turn) co_return Error(ErrorCode::kCancelled, "the call was stopped.");
  const absl::Cleanup give_back = [this] { tool_turns_->Give(); };
  co_return co_await CallCustomTool(std::move(site), std::move(call), stop);
}

Task<absl::StatusOr<runner::ToolResult>> GatedCalls::Dispatch(ApprovedCall call,
                                                              std::stop_token stop) {
  if (call.custom_tool() == nullptr) {
    const std::shared_ptr<Sandbox> sandbox = run_->sandbox();
    if (sandbox == nullptr) co_return Error(ErrorCode::kInternal, "this run has no workspace.");
    co_return co_await sandbox->Dispatch(std::move(call), stop);
  }
  CO_ASSIGN_OR_RETURN(CustomToolResult custom, co_await CallInTurn(std::move(call), stop));
  if (!custom.fault.empty()) run_->request().observer->OnNotice(WithoutKeys(custom.fault));
  runner::ToolResult result;
  result.set_text(std::move(custom.text));
  result.set_is_error(custom.is_error);
  co_return result;
}

Task<absl::StatusOr<std::string>> GatedCalls::Validate(std::string value, std::stop_token stop) {
  std::optional<ApprovedCall> call = gate_.ValidatorCall(std::move(value));
  if (!call) co_return "";
  CO_ASSIGN_OR_RETURN(const CustomToolResult verdict, co_await CallInTurn(*std::move(call), stop));
  if (!verdict.fault.empty()) {
    co_return Error(ErrorCode::kRunnerFailed,
                    Cat("extract.validator gave no verdict: ", WithoutKeys(verdict.fault),
                        ". Mend the validator, or its [limits]."));
  }
  if (!verdict.is_error) co_return "";
  runner::ToolResult reasons;
  reasons.set_text(WithoutKeys(verdict.text));
  co_return gate_.CheckResult(reasons, Secret()).text();
}

}  // namespace transom
