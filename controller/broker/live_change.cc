#include "controller/broker/live_change.h"
#include "controller/broker/flagged_run.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/paths.h"
#include "controller/async/offload.h"
#include "controller/broker/passing_folder.h"
#include "controller/broker/saved_files.h"
#include "controller/workspace/tree_copy.h"

namespace transom {
namespace {

// Each takes disk space until its reader lets go of it.
constexpr int kMostLiveChanges = 8;
constexpr uint64_t kLargestKeptCopy = uint64_t{16} << 20;

// Removing it is disk work, so the pool lets go of it last.
std::shared_ptr<PassingFolder> NewPassingFolder(const ActiveRun& run) {
  return {new PassingFolder(run.store()), [counted = run.live_changes()](PassingFolder* folder) {
            DestroyOnPool(std::shared_ptr<PassingFolder>(folder));
          }};
}

Task<absl::StatusOr<store::ChangeSet>> ExportLive(ActiveRun* run, const RunFiles* into,
                                                  Launcher::Early* exporter, uint64_t* copied_bytes,
                                                  std::stop_token stop) {
  const std::vector<Secret> secrets = SecretsToFlag(run->keys(), run->request().policy);
  const ExportOrder order{.snapshot = &run->snapshot(),
                          .run = &run->record(),
                          .secrets = &secrets,
                          .into = into,
                          .stop = stop,
                          .exporter = exporter};
  if (!run->record().plain_copy()) {
    // A live upper layer must not be a layer of a second overlay, so the exporter gets a copy.
    const std::function<absl::Status()> copy = [&] {
      TreeCopier copier(JoinPath(into->scratch(), "links"), UINT64_MAX, stop);
      absl::Status copied = into->TakeChangesOf(run->files(), run->snapshot(), copier);
      *copied_bytes = copier.bytes();
      return copied;
    };
    CO_RETURN_IF_ERROR(co_await run->WhilePaused(copy));
    co_return co_await run->files().Export(run->services().launcher, order);
  }
  // Only in the tree itself do the stamps tell what is untouched.
  const std::shared_ptr<Sandbox> sandbox = run->sandbox();
  const absl::Status paused = co_await sandbox->Pause();
  absl::StatusOr<store::ChangeSet> change = store::ChangeSet();
  if (paused.ok()) change = co_await run->files().Export(run->services().launcher, order);
  sandbox->Resume();
  CO_RETURN_IF_ERROR(paused);
  co_return change;
}

}  // namespace

Task<absl::StatusOr<LiveChange>> LiveChangeOf(ActiveRun* run, std::stop_token stop) {
  // Its diff is stored, and nobody need wait for its checks to read that.
  if (run->record().has_change() && run->record().status() == kRunning) {
    co_return LiveChange{run->record().change(), run->files().blobs(), nullptr};
  }
  CO_ASSIGN_OR_RETURN(const auto ticket,
                      co_await run->calls().Enter(CallTracker::Use::kFiles, stop));
  if (run->live_changes().use_count() > kMostLiveChanges) {
    co_return Error(ErrorCode::kOverloaded,
                    Cat(kMostLiveChanges, " diffs of this run are still being read. Finish or ",
                        "cancel one, and try again."));
  }
  Launcher::Early exporter(run->services().launcher);
  uint64_t copied_bytes = 0;
  const std::shared_ptr<PassingFolder> folder = NewPassingFolder(*run);
  const auto create = [&folder] { return SavingFailure(folder->Create()); };
  CO_RETURN_IF_ERROR(co_await Offload(create));
  absl::StatusOr<store::ChangeSet> change =
      co_await ExportLive(run, &folder->files(), &exporter, &copied_bytes, ticket->stop());
  CO_RETURN_IF_ERROR(ticket->Explain(SavingFailure(change.status())));
  // The copy has ignored files too, so it can be far larger than the blobs.
  const auto shrink = [&folder] {
    return SavingFailure(RemoveTree(AT_FDCWD, folder->files().WorkspaceFolder()));
  };
  if (copied_bytes > kLargestKeptCopy) CO_RETURN_IF_ERROR(co_await Offload(shrink));
  co_return LiveChange{*std::move(change), folder->files().blobs(), folder};
}

}  // namespace transom
