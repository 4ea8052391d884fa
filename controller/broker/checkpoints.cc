#include "controller/broker/checkpoints.h"

#include <algorithm>

#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/async/long_work.h"
#include "controller/async/offload.h"
#include "controller/workspace/tree_copy.h"

namespace transom {

Task<void> Checkpoints::MeasureInherited() {
  const auto measure = [this] { return MeasureTree(run_->files().WorkspaceFolder()); };
  const store::Run& record = run_->record();
  if (record.plain_copy() || !record.parent().empty()) inherited_bytes_ = co_await Offload(measure);
  const auto measure_home = [this] { return MeasureTree(run_->snapshot().saved_folders()); };
  if (run_->snapshot().is_prepared()) inherited_bytes_ += co_await Offload(measure_home);
}

std::vector<CheckpointName> Checkpoints::names() const {
  std::vector<CheckpointName> names;
  names.reserve(kept_.size());
  for (const Kept& kept : kept_) names.push_back(kept.name);
  return names;
}

SavedFiles Checkpoints::FilesOf(std::string_view name) const {
  return {JoinPath(run_->files().checkpoints(), name), inherited_bytes_};
}

absl::StatusOr<SavedFiles> Checkpoints::Find(const std::string& id) const {
  if (std::ranges::any_of(kept_, [&id](const Kept& kept) { return kept.name.id == id; })) {
    return FilesOf(id);
  }
  return Error(ErrorCode::kNotFound, Cat("sandbox ", run_->record().id(), " has no checkpoint '",
                                         OneLine(id, 40), "'. ListCheckpoints shows them."));
}

uint64_t Checkpoints::Room() const { return run_->request().policy.limits.disk + inherited_bytes_; }

Task<absl::StatusOr<uint64_t>> Checkpoints::Save(SavedFiles saved, uint64_t max_bytes,
                                                 std::stop_token stop) {
  const CopyOrder order{.snapshot = &run_->snapshot(), .stop = std::move(stop)};
  uint64_t bytes = 0;
  const std::function<absl::Status()> save = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(bytes, saved.Save(run_->files(), run_->plan(), order, max_bytes));
    return absl::OkStatus();
  };
  const absl::Status status = co_await run_->WhilePaused(save);
  if (status.ok()) co_return bytes;
  const auto remove = [&saved] { return saved.Remove(); };
  (co_await Offload(remove)).IgnoreError();
  co_return SavingFailure(status);
}

Task<absl::StatusOr<uint64_t>> Checkpoints::Add(CheckpointName name,
                                                const CallTracker::Ticket* ticket) {
  if (kept_.size() == kMost) {
    co_return Error(ErrorCode::kLimitExceeded,
                    Cat("a sandbox may have ", kMost, " checkpoints. Delete one first."));
  }
  uint64_t used = 0;
  for (const Kept& kept : kept_) used += kept.bytes;
  const SavedFiles saved = FilesOf(name.id);
  absl::StatusOr<uint64_t> bytes = co_await Save(saved, Room() - used, ticket->stop());
  if (CodeOf(bytes.status()) == ErrorCode::kLimitExceeded) {
    co_return Error(ErrorCode::kLimitExceeded,
                    Cat("a sandbox's checkpoints may take ", FormatBytes(Room()),
                        " together, and this one does not fit beside the ", FormatBytes(used),
                        " of the others. Delete checkpoints or files, or raise limits.disk."));
  }
  name.number = ++added_;
  if (bytes.ok()) kept_.push_back({std::move(name), *bytes});
  co_return bytes;
}

Task<absl::Status> Checkpoints::Delete(std::string id) {
  CO_ASSIGN_OR_RETURN(const SavedFiles saved, Find(id));
  std::erase_if(kept_, [&id](const Kept& kept) { return kept.name.id == id; });
  const auto remove = [&saved] { return WithDefaultCode(ErrorCode::kStoreError, saved.Remove()); };
  co_return co_await Offload(remove);
}

Task<absl::StatusOr<SavedFiles>> Checkpoints::SaveForFork(const CallTracker::Ticket* ticket) {
  SavedFiles saved = FilesOf("fork");
  const absl::StatusOr<uint64_t> bytes = co_await Save(saved, Room(), ticket->stop());
  if (CodeOf(bytes.status()) == ErrorCode::kLimitExceeded) {
    co_return Error(ErrorCode::kLimitExceeded,
                    "the sandbox's files are past limits.disk, so it cannot be forked. Delete "
                    "some, or raise the limit.");
  }
  CO_RETURN_IF_ERROR(bytes.status());
  co_return saved;
}

Task<absl::Status> Checkpoints::Rewind(SavedFiles saved, const CallTracker::Ticket* ticket) {
  const RunFiles& live = run_->files();
  const RunFiles next = live.Replacement();
  const store::Run record = run_->record();
  const CopyOrder order{.snapshot = &run_->snapshot(), .stop = ticket->stop()};
  runner::Plan plan;
  const auto prepare = [&]() -> absl::Status {
    RETURN_IF_ERROR(next.RemoveAll());
    RETURN_IF_ERROR(next.Create().status());
    RETURN_IF_ERROR(saved.RestoreWorkspace(next, order));
    ASSIGN_OR_RETURN(plan, run_->NewPlan(record));
    return saved.RestoreScratch(next, live, plan, order.stop);
  };
  const std::function<absl::Status()> replace = [&live] { return SavingFailure(live.Replace()); };

  run_->calls().HoldBack();
  absl::Status status = SavingFailure(co_await OffloadLong(record.client(), order.stop, prepare));
  status.Update(ticket->StopReason());
  if (status.ok()) status = co_await run_->Restart(std::move(plan), replace, ticket);
  run_->calls().LetIn();
  // If the run is ending, these may be its only files, and its end sees to them.
  const auto tidy = [&next] { return next.RemoveAll(); };
  if (!run_->stop().stop_requested()) (co_await Offload(tidy)).IgnoreError();
  co_return status;
}

}  // namespace transom
