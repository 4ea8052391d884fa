#include "controller/broker/run_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <climits>

#include "common/files.h"
#include "common/paths.h"
#include "controller/async/offload.h"
#include "controller/broker/flagged_run.h"
#include "controller/broker/outcome.h"
#include "controller/review/patch.h"
#include "controller/sandbox/export_client.h"
#include "controller/workspace/change_builder.h"
#include "controller/workspace/file_copy.h"
#include "controller/workspace/plain_copy.h"
#include "controller/workspace/tree_copy.h"
#include "controller/workspace/upper_copy.h"

namespace transom {
namespace {

absl::Status MovePart(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  return ErrnoError(errno, Cat("cannot rename ", from));
}

absl::Status LinkOrCopy(int file, const std::string& path) {
  const std::string name = Cat("/proc/self/fd/", file);
  if (linkat(AT_FDCWD, name.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const UniqueFd copy, OpenAt(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  return CopyContent(file, copy.get());
}

}  // namespace

std::string RunFiles::PathOf(std::string_view name) const { return JoinPath(folder_, name); }

absl::StatusOr<UniqueFd> RunFiles::Create() const {
  if (mkdir(folder_.c_str(), 0700) != 0) return ErrnoError(errno, Cat("cannot create ", folder_));
  ASSIGN_OR_RETURN(UniqueFd lock, LockFolder(folder_, LOCK_EX));
  RETURN_IF_ERROR(MakeSandboxFolder(PathOf("upper"), 0755));
  for (const std::string_view name : kScratchFolders) {
    RETURN_IF_ERROR(
        MakeSandboxFolder(JoinPath(PathOf("scratch"), name), name.ends_with("tmp") ? 01777 : 0700));
  }
  return lock;
}

absl::StatusOr<UniqueFd> RunFiles::TryLock(int operation) const {
  auto lock = LockFolder(folder_, operation | LOCK_NB);
  if (ErrnoOf(lock.status()) != EWOULDBLOCK) return lock;
  return Error(ErrorCode::kConflict,
               Cat("another Transom process is using run ", NameOf(folder_), ". ", kHowToEndRun));
}

void RunFiles::AwaitSandboxEnd() const {
  const auto life_lock = OpenAt(AT_FDCWD, PathOf("facts"), O_RDWR);
  for (int milliseconds = 0; life_lock.ok() && milliseconds < 5000; ++milliseconds) {
    if (flock(life_lock->get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    usleep(1000);
  }
}

absl::Status RunFiles::WriteBrief(const ExporterBrief& brief) const {
  if (brief.facts.has_tracked_file()) {
    const std::string path = PathOf("tracked");
    RETURN_IF_ERROR(brief.tracked_file.valid() ? LinkOrCopy(brief.tracked_file.get(), path)
                                               : WriteFileAt(AT_FDCWD, path, brief.tracked));
    RETURN_IF_ERROR(GiveToSandbox(AT_FDCWD, path));
  }
  RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, PathOf("facts"), brief.facts.SerializeAsString()));
  return GiveToSandbox(AT_FDCWD, PathOf("facts"));
}

absl::StatusOr<ExporterBrief> RunFiles::ReadBrief() const {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFileAt(AT_FDCWD, PathOf("facts"), INT_MAX));
  ExporterBrief brief;
  if (!brief.facts.ParseFromString(bytes))
    return absl::DataLossError("the run's files are damaged");
  if (brief.facts.has_tracked_file()) {
    ASSIGN_OR_RETURN(brief.tracked_file, OpenAt(AT_FDCWD, PathOf("tracked"), O_RDONLY));
  }
  return brief;
}

absl::Status RunFiles::FillUpperLayer(const RunFiles& earlier, const CopyOrder& order) const {
  const CopyBounds bounds{order.stop, order.max_growth_bytes};
  if (!earlier.IsPlainCopy()) {
    return CopyUpperLayer(earlier.PathOf("upper"), PathOf("upper"), bounds);
  }
  ASSIGN_OR_RETURN(const PathSet untouched, UntouchedIn(earlier.PlainCopy(*order.snapshot)));
  return CopyAsUpperLayer(earlier.PathOf("tree"), untouched, order.snapshot->layers(),
                          PathOf("upper"), bounds);
}

absl::Status RunFiles::MakePlainCopy(const RunFiles* earlier, const CopyOrder& order) const {
  PlainCopyJob job{.snapshot = order.snapshot->layers(),
                   .target = PathOf("scratch/tree"),
                   .scratch = PathOf("scratch"),
                   .expected = order.snapshot->Totals(),
                   .on_progress = order.on_progress,
                   .bounds = {order.stop, order.max_growth_bytes}};
  if (earlier != nullptr && earlier->IsPlainCopy()) {
    ASSIGN_OR_RETURN(job.untouched, UntouchedIn(earlier->PlainCopy(*order.snapshot)));
    job.earlier = earlier->PathOf("tree");
  } else if (earlier != nullptr) {
    job.earlier = earlier->PathOf("upper");
  }
  RETURN_IF_ERROR(MakeSandboxFolder(job.target, 0755));
  ASSIGN_OR_RETURN(const Stamps stamps, WritePlainCopy(job));
  RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, PathOf("stamps"), stamps.Serialize()));
  RETURN_IF_ERROR(GiveToSandbox(AT_FDCWD, PathOf("stamps")));
  // Half a copy would be exported as a mass deletion.
  RETURN_IF_ERROR(MovePart(job.target, PathOf("tree")));
  return RemoveTree(AT_FDCWD, PathOf("upper"));
}

absl::Status RunFiles::TakeChangesOf(const RunFiles& other, const Snapshot& snapshot,
                                     TreeCopier& copier) const {
  if (!other.IsPlainCopy()) return copier.Copy(other.PathOf("upper"), PathOf("upper"), {});
  ASSIGN_OR_RETURN(const PathSet untouched, UntouchedIn(other.PlainCopy(snapshot)));
  // MakePlainCopy will split them, so they must be counted so.
  RETURN_IF_ERROR(copier.Copy(other.PathOf("tree"), PathOf("tree"),
                              {.leave_out = &untouched, .split_links = true}));
  return MarkAsTrimmed(PlainCopy(snapshot), untouched);
}

absl::Status RunFiles::Replace() const {
  const RunFiles next = Replacement();
  const bool is_plain = IsPlainCopy();
  const std::string name = is_plain ? "tree" : "upper";
  // Moving a folder elsewhere takes the right to write to it, which a command can take away.
  chmod(PathOf(name).c_str(), 0755);
  RETURN_IF_ERROR(MovePart(PathOf(name), next.PathOf("old-" + name)));
  RETURN_IF_ERROR(MovePart(next.PathOf(name), PathOf(name)));
  // The old stamps match nothing in the new tree, so a kill here costs only comparisons.
  if (is_plain) RETURN_IF_ERROR(MovePart(next.PathOf("stamps"), PathOf("stamps")));
  RETURN_IF_ERROR(MovePart(scratch(), next.PathOf("old-scratch")));
  return MovePart(next.scratch(), scratch());
}

bool RunFiles::IsPlainCopy() const { return access(PathOf("tree").c_str(), F_OK) == 0; }

StoredPlainCopy RunFiles::PlainCopy(const Snapshot& snapshot) const {
  return {.tree = PathOf("tree"),
          .stamps = PathOf("stamps"),
          .trimmed = PathOf("trimmed"),
          .snapshot = snapshot.layers()};
}

absl::Status RunFiles::TrimPlainCopy(const Snapshot& snapshot) const {
  return Trim(PlainCopy(snapshot));
}

CopyFolders RunFiles::Folders(const Snapshot& snapshot) const {
  CopyFolders folders{.layers = snapshot.layers(),
                      .upper = PathOf("upper"),
                      .facts = PathOf("facts"),
                      .tracked = PathOf("tracked"),
                      .scratch = PathOf("scratch")};
  if (IsPlainCopy()) {
    folders.plain = PathOf("tree");
    folders.stamps = PathOf("stamps");
  }
  return folders;
}

Blobs RunFiles::blobs() const { return Blobs(PathOf("blobs")); }

bool RunFiles::IsUntouched() const {
  const auto upper = OpenAt(AT_FDCWD, PathOf("upper"), O_RDONLY | O_DIRECTORY);
  if (!upper.ok()) return false;
  const auto names = ListFolder(upper->get());
  return names.ok() && names->empty();
}

Task<absl::StatusOr<store::ChangeSet>> RunFiles::Export(Launcher* launcher,
                                                        ExportOrder order) const {
  const RunFiles& into = order.into != nullptr ? *order.into : *this;
  const bool untouched = !IsPlainCopy() && into.IsUntouched();
  const auto read_brief = [this] { return ReadBrief(); };
  ExporterBrief brief;
  if (!untouched) {
    CO_ASSIGN_OR_RETURN(brief, co_await Offload(read_brief));
  }
  ChangeBuilder builder(order.snapshot, brief.facts, into.blobs(), order.run->max_file_bytes());
  std::shared_ptr<RunnerProcess> exporter;
  absl::Status received;
  if (!untouched) {
    CopyFolders folders = Folders(*order.snapshot);
    folders.upper = into.PathOf("upper");
    const runner::Plan plan = PlanExport(folders, order.run->max_file_bytes());
    CO_ASSIGN_OR_RETURN(exporter, co_await RunnerProcess::Start(launcher, plan, order.exporter));
    const std::stop_callback kill_on_stop(order.stop, [&exporter] { exporter->Kill(); });
    const ExportSink sink{.on_changed = std::bind_front(&ChangeBuilder::AddChanged, &builder),
                          .on_left_out = std::bind_front(&ChangeBuilder::AddLeftOut, &builder)};
    received = co_await ReceiveExport(exporter.get(), plan.export_changes(), sink);
    exporter->Kill();
  }
  const auto finish = [&]() -> absl::StatusOr<store::ChangeSet> {
    RETURN_IF_ERROR(received);
    ASSIGN_OR_RETURN(store::ChangeSet change, builder.Finish());
    ASSIGN_OR_RETURN(*change.mutable_patch_sha256(), PatchDigest(change, into.blobs()));
    RETURN_IF_ERROR(
        FlagChange(FlagInputsOf(order.run, order.snapshot, order.secrets), into.blobs(), change));
    if (order.into == nullptr) RETURN_IF_ERROR(blobs().Sync());
    return change;
  };
  absl::StatusOr<store::ChangeSet> change = co_await Offload(finish);
  // Last, since the kernel has been taking it down meanwhile.
  if (exporter != nullptr) co_await exporter->End();
  co_return change;
}

absl::Status RunFiles::RemoveAllButCopy() const {
  for (const std::string name : {"upper", "tree"}) {
    if (access(PathOf(name).c_str(), F_OK) == 0) continue;
    const absl::Status put_back = MovePart(Replacement().PathOf("old-" + name), PathOf(name));
    if (ErrnoOf(put_back) != ENOENT) RETURN_IF_ERROR(put_back);
  }
  RETURN_IF_ERROR(RemoveTree(AT_FDCWD, checkpoints()));
  RETURN_IF_ERROR(RemoveTree(AT_FDCWD, PathOf("blobs")));
  return RemoveTree(AT_FDCWD, PathOf("scratch"));
}

absl::Status RunFiles::RemoveAll() const { return RemoveTree(AT_FDCWD, folder_); }

}  // namespace transom
