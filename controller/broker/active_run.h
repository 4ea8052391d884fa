#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "controller/audit/run_journal.h"
#include "controller/broker/call_tracker.h"
#include "controller/broker/gated_run.h"
#include "controller/broker/requests.h"
#include "controller/broker/run_copy.h"
#include "controller/broker/run_origin.h"
#include "controller/broker/saved_files.h"
#include "controller/limits/sandbox_limits.h"
#include "controller/policy/environment.h"
#include "controller/sandbox/sandbox.h"
#include "controller/store/pending_work.h"

namespace transom {

class ActiveRun;

// The stored runs that one broker is conducting.
struct GoingRuns {
  std::map<std::string, ActiveRun*> by_id;
  Condition one_ended;
  std::set<std::string> preparing;  // The prepare stages in progress.
  Condition one_prepared;
};

// One run from its copy to its stored diff, whatever the work in between is.
class ActiveRun final : public GatedRun {
 public:
  // `record` has the fields that only the caller knows: the kind, the task and the model.
  ActiveRun(RunServices services, RunRequest request, store::Run record);

  using Work = std::function<Task<absl::Status>(Sandbox* sandbox)>;

  // An error means that no run was stored. Any later failure is in the record, and the diff so far
  // is kept. `time_budget` applies unless the request has a timeout.
  Task<absl::StatusOr<store::Run>> Conduct(Work work, absl::Duration time_budget);

  // Before Conduct: takes these for the files of the request's parent, which is still going.
  void StartAsFork(SavedFiles saved) { forked_from_ = std::move(saved); }

  // Before Conduct: the work will serve the brokered port, and its commands get these variables.
  void OpenPort(Environment variables) { port_variables_ = std::move(variables); }

  // Ends the sandbox and every call. Only the first reason counts. The checks at the end still run
  // if that is OK or a spent budget.
  void Stop(absl::Status reason);
  // Leaves unrun those that have not ended. If there is one, `reason` becomes the run's outcome.
  void StopChecks(absl::Status reason);
  std::stop_token stop() const override { return stop_.get_token(); }
  const absl::Status& stop_reason() const { return stop_reason_; }

  store::Run& record() override { return record_; }
  const store::Run& record() const { return record_; }
  RunJournal& journal() override { return journal_; }
  const RunRequest& request() const override { return request_; }
  const RunServices& services() const override { return services_; }
  const Store& store() const { return *services_.store; }
  const Snapshot& snapshot() const { return copy_.snapshot(); }
  const RunFiles& files() const { return copy_.files(); }
  const runner::Plan& plan() const { return plan_; }
  const std::vector<Secret>& keys() const override { return keys_; }
  // Of the record's checks, and not redacted as they are there.
  const std::vector<std::string>& check_commands() const { return check_commands_; }

  absl::Status SaveCounts() override;

  // Calls that come from outside the work enter here. The run does not end before they have left.
  CallTracker& calls() { return calls_; }
  const CallTracker& calls() const { return calls_; }

  // Each live change holds a copy of this, so its use count tells how many there are.
  const std::shared_ptr<void>& live_changes() const { return live_changes_; }

  // The rest are for the work, and for calls that have entered.
  const std::shared_ptr<Sandbox>& sandbox() const override { return sandbox_; }

  // Returns when the sandbox is lost or the run is stopped. A restart is neither.
  Task<absl::Status> AwaitLoss();

  // Runs blocking `work` while no process of the sandbox runs.
  Task<absl::Status> WhilePaused(std::function<absl::Status()> work);

  // Blocks. `record` is a copy of the run's.
  absl::StatusOr<runner::Plan> NewPlan(const store::Run& record) const;

  // Ends the sandbox and the other calls, runs blocking `between`, and starts another by `plan`. A
  // failure stops the run.
  Task<absl::Status> Restart(runner::Plan plan, std::function<absl::Status()> between,
                             const CallTracker::Ticket* caller);

 private:
  absl::Status EstablishLimits();
  absl::Status PrepareCopy();
  absl::Status MakePlan();
  Task<absl::Status> TakeDependencies();
  void ShowWarnings();
  Task<absl::StatusOr<std::shared_ptr<RunnerProcess>>> StartSandbox();
  Task<absl::Status> WorkInSandbox(Work work);
  void UseSandbox(std::shared_ptr<RunnerProcess> process);
  void CloseCalls(const absl::Status& loss);
  Task<absl::Status> WorkAndFinish(Work work, std::chrono::steady_clock::time_point started);
  Task<absl::Status> StoreChange(absl::Status outcome);
  Task<absl::Status> CheckChange(absl::Status outcome);
  void Release();

  RunServices services_;
  RunRequest request_;
  store::Run record_;
  RunJournal journal_;
  std::optional<PendingWork> pending_;
  std::optional<SandboxLimits> limits_;
  std::stop_source stop_;
  RunCopy copy_;
  runner::Plan plan_;
  absl::Status inherited_;  // Whether the parent's secrets are known.
  absl::Status stop_reason_;
  std::stop_source checks_stop_;
  absl::Status checks_stop_reason_;
  std::vector<std::string> check_commands_;
  std::vector<Secret> keys_;
  std::optional<SavedFiles> forked_from_;
  std::optional<Environment> port_variables_;
  int64_t saved_counts_ = 0;
  CallTracker calls_;
  std::shared_ptr<void> live_changes_ = std::make_shared<char>();
  std::optional<Launcher::Early> early_;
  std::shared_ptr<RunnerProcess> process_;
  std::shared_ptr<Sandbox> sandbox_;
  bool restarting_ = false;
  Condition restarted_;
};

}  // namespace transom
