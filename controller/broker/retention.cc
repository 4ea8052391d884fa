#include "controller/broker/retention.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/audit/run_journal.h"
#include "controller/broker/run_files.h"
#include "controller/doctor/stage_folder.h"
#include "controller/review/apply.h"
#include "controller/review/release_ledger.h"
#include "controller/store/pending_work.h"

namespace transom {
namespace {

// For what reverts the apply of a daemon's run, whose expiry this store never hears of.
constexpr absl::Duration kUndoKeptForOthersRuns = absl::Hours(30 * 24);
// Writing the database afresh makes other writers wait, so these bound its size.
constexpr uint64_t kRewrittenByRun = uint64_t{4} << 20;
constexpr uint64_t kRewrittenBesideLiveRuns = uint64_t{256} << 20;

// Of what can be read.
uint64_t DiskUsage(std::string path) {
  const std::array<char*, 2> roots = {path.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(
      fts_open(roots.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr), fts_close);
  uint64_t bytes = 0;
  while (const FTSENT* entry = walk ? fts_read(walk.get()) : nullptr) {
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_F) {
      bytes += static_cast<uint64_t>(entry->fts_statp->st_blocks) * 512;
    }
  }
  return bytes;
}

constexpr size_t kIdLength = 8;

bool IsOwnName(std::string_view name, size_t length) {
  return name.size() == length &&
         name.find_first_not_of("0123456789abcdefghjkmnpqrstvwxyz") == std::string_view::npos;
}

bool IsPartOfRun(std::string_view name) {
  return std::set<std::string_view>{"upper", "scratch", "facts",   "tracked", "blobs",
                                    "tree",  "stamps",  "trimmed", "terms",   "checkpoints"}
      .contains(name);
}

bool IsPartOfDemo(std::string_view name) {
  return name == "project" || name == "api-key" || name == "secret";
}

bool IsPartOfFamily(std::string_view name) {
  return name.starts_with("latest") || name == "draft" || IsOwnName(name, kIdLength);
}

// TRANSOM_HOME may name a folder that has other uses, and a name such as "20240101" could be an id.
// So a folder is ours only if it is empty, or is owner-only and holds nothing but our parts.
bool HasOwnLayout(const std::string& folder, bool (*is_part)(std::string_view name)) {
  const auto opened = OpenAt(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat info{};
  if (!opened.ok() || fstat(opened->get(), &info) != 0) return false;
  const auto names = ListFolder(opened->get());
  if (!names.ok()) return false;
  return names->empty() || ((info.st_mode & 077) == 0 && std::ranges::all_of(*names, is_part));
}

std::vector<std::string> OwnNamesIn(const std::string& folder, size_t length) {
  const auto opened = OpenAt(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
  if (!opened.ok()) return {};
  std::vector<std::string> names = ListFolder(opened->get()).value_or(std::vector<std::string>());
  std::erase_if(names, [length](const std::string& name) { return !IsOwnName(name, length); });
  return names;
}

class Collector {
 public:
  explicit Collector(const Store* store) : store_(*store) {}

  Collected& result() { return result_; }
  void Note(const absl::Status& status) {
    result_.status.Update(WithDefaultCode(ErrorCode::kStoreError, status));
  }

  void Expire(const std::vector<std::string>& ids, std::string_view cause, size_t most) {
    for (const std::string& id : ids) {
      if (result_.expired.size() < most) Note(ExpireOne(id, cause));
    }
  }

  // Those of the runs that expired here.
  void RemoveFreedSnapshots() {
    for (const std::string& family : families_) Note(RemoveSnapshotsOf(family));
  }

  void RemoveAllUnusedSnapshots() {
    constexpr size_t kFamilyNameLength = 24;
    for (const std::string& family : OwnNamesIn(store_.SnapshotFolder(), kFamilyNameLength)) {
      if (!HasOwnLayout(JoinPath(store_.SnapshotFolder(), family), IsPartOfFamily)) continue;
      Note(RemoveSnapshotsOf(family));
    }
  }

  void RemoveLeftovers(const std::vector<store::Run>& runs) {
    for (const std::string& id : OwnNamesIn(JoinPath(store_.folder(), "runs"), kIdLength)) {
      // A run is pending until after it is recorded, so these questions go in this order.
      if (PendingWork::Exists(store_.folder(), id)) continue;
      const auto run = store_.Load(id);
      if (run.ok() ? !run->discarded() : CodeOf(run.status()) != ErrorCode::kNotFound) continue;
      if (!run.ok() && !HasOwnLayout(store_.RunFolder(id), IsPartOfRun)) continue;
      const auto lock = RunFiles(store_, id).TryLock(LOCK_EX);
      if (lock.ok()) RemoveLeftover(store_.RunFolder(id));
    }
    const std::string demos = JoinPath(store_.folder(), "demo");
    for (const std::string& name : OwnNamesIn(demos, kIdLength)) {
      if (IsAbandonedDemo(JoinPath(demos, name), runs)) RemoveLeftover(JoinPath(demos, name));
    }
    // Making a stage removes those of killed doctors.
    if (access(JoinPath(store_.folder(), "doctor").c_str(), F_OK) == 0) {
      doctor::StageFolder().Create(store_.folder()).IgnoreError();
    }
  }

  void RemoveUnneededUndoing(std::optional<absl::Duration> older_than) {
    const absl::Time oldest = absl::Now() - older_than.value_or(kUndoKeptForOthersRuns);
    const auto is_unwanted = [&](const KeptApply& kept) {
      const auto run = store_.Load(kept.order.run_id);
      if (run.ok()) return run->discarded();
      return CodeOf(run.status()) == ErrorCode::kNotFound &&
             absl::FromUnixMillis(kept.at_ms) <= oldest;
    };
    const absl::StatusOr<int> removed = ForgetApplies(store_.folder(), is_unwanted);
    result_.leftovers += removed.value_or(0);
    Note(removed.status());
  }

  void Scrub(uint64_t most_bytes_to_rewrite) {
    const uint64_t before = DiskUsage(store_.database().path());
    result_.rewritten = store_.Scrub(before <= most_bytes_to_rewrite);
    result_.bytes += before - std::min(before, DiskUsage(store_.database().path()));
  }

 private:
  // A demo has no lock, and no record until it has been copied.
  static bool IsAbandonedDemo(const std::string& folder, const std::vector<store::Run>& runs) {
    struct stat info{};
    return HasOwnLayout(folder, IsPartOfDemo) && lstat(folder.c_str(), &info) == 0 &&
           absl::FromTimeT(info.st_mtime) < absl::Now() - absl::Hours(1) &&
           std::ranges::none_of(
               runs,
               [&](const store::Run& run) {
                 return !run.discarded() && IsWithin(run.workspace(), folder);
               });
  }

  absl::Status Remove(const std::string& path) {
    const uint64_t bytes = DiskUsage(path);
    RETURN_IF_ERROR(RemoveTree(AT_FDCWD, path));
    result_.bytes += bytes;
    return absl::OkStatus();
  }

  void RemoveLeftover(const std::string& path) {
    const absl::Status removed = Remove(path);
    if (removed.ok()) ++result_.leftovers;
    Note(removed);
  }

  absl::Status ExpireOne(const std::string& id, std::string_view cause) {
    const auto lock = RunFiles(store_, id).TryLock(LOCK_EX);
    const auto run = store_.Load(id);
    if (CodeOf(run.status()) == ErrorCode::kNotFound) return absl::OkStatus();
    RETURN_IF_ERROR(run.status());
    if (CodeOf(lock.status()) == ErrorCode::kConflict || run->status() == kRunning) {
      ++result_.in_use;
      return absl::OkStatus();
    }
    if (ErrnoOf(lock.status()) != ENOENT) RETURN_IF_ERROR(lock.status());
    ASSIGN_OR_RETURN(const RunTerms terms, LoadTerms(store_, id));
    const auto forget = [&]() -> absl::Status {
      const JsonFields facts = JsonFields().Text("cause", cause);
      RETURN_IF_ERROR(AuditLog(&store_).Expire(id, terms.policy_digest, facts));
      return store_.Forget(id);
    };
    // An extraction has no files that a record could outlive after a power cut.
    const auto record = [&] {
      return run->kind() == kExtraction ? store_.Transact(forget) : store_.TransactDurably(forget);
    };
    RETURN_IF_ERROR(store_.RecordThenFree(record, [&] { return Remove(store_.RunFolder(id)); }));
    Note(ForgetReleases(store_.folder(), id));
    result_.expired.push_back(id);
    if (!run->snapshot().empty()) families_.emplace(ParentOf(run->snapshot()));
    return absl::OkStatus();
  }

  absl::Status RemoveSnapshotsOf(const std::string& family) {
    const std::string folder = store_.SnapshotFolder();
    std::map<std::string, uint64_t> unneeded;
    const absl::Status removed =
        RemoveUnusedSnapshots(folder, JoinPath(family, "latest"), [&](const std::string& id) {
          if (store_.NeedsSnapshot(id).value_or(true)) return true;
          unneeded[JoinPath(folder, id)] = DiskUsage(JoinPath(folder, id));
          return false;
        });
    for (const auto& [path, bytes] : unneeded) {
      // It stays if it is the base of another.
      if (access(path.c_str(), F_OK) == 0) continue;
      ++result_.snapshots;
      result_.bytes += bytes;
    }
    const std::string members = JoinPath(folder, family);
    // This fails unless it is empty.
    if (const auto lock = LockFolder(members, LOCK_EX | LOCK_NB); lock.ok()) rmdir(members.c_str());
    return ErrnoOf(removed) == ENOENT ? absl::OkStatus() : removed;
  }

  const Store& store_;
  Collected result_;
  std::set<std::string> families_;
};

std::vector<std::string> EndedBefore(const std::vector<store::Run>& runs, absl::Time time) {
  std::vector<std::string> ids;
  for (const store::Run& run : runs) {
    if (absl::FromUnixMillis(run.created_at_ms() + run.duration_ms()) <= time) {
      ids.push_back(run.id());
    }
  }
  return ids;
}

absl::Status Sweep(const Store& store, const RunTerms& terms,
                   std::optional<absl::Duration> older_than, Collector& collector) {
  ASSIGN_OR_RETURN(std::vector<std::string> expired, ExpiredRuns(store, terms));
  ASSIGN_OR_RETURN(std::vector<store::Run> runs, store.List(std::nullopt));
  if (older_than) {
    const std::vector<std::string> old = EndedBefore(runs, absl::Now() - *older_than);
    const std::set<std::string> is_old(old.begin(), old.end());
    std::erase_if(expired, [&](const std::string& id) { return is_old.contains(id); });
    collector.Expire(old, "older_than", SIZE_MAX);
  }
  collector.Expire(expired, "retention", SIZE_MAX);
  ASSIGN_OR_RETURN(runs, store.List(std::nullopt));
  collector.RemoveLeftovers(runs);
  collector.RemoveUnneededUndoing(older_than);
  collector.RemoveAllUnusedSnapshots();
  RETURN_IF_ERROR(ReviseTerms(store, terms));
  for (const store::Run& run : runs) {
    ASSIGN_OR_RETURN(const RunTerms own, LoadTerms(store, run.id()));
    if (own.keep == absl::InfiniteDuration()) ++collector.result().kept_forever;
  }
  return absl::OkStatus();
}

}  // namespace

Collected CollectGarbage(const Store& store, const Policy& policy,
                         std::optional<absl::Duration> older_than) {
  const RunTerms terms = TermsOf(policy, std::nullopt);
  AuditEvent event = {.name = "gc", .policy_digest = terms.policy_digest};
  event.facts.Number("uid", getuid());
  if (older_than) event.facts.Number("older_than_ms", absl::ToInt64Milliseconds(*older_than));
  Collector collector(&store);
  collector.Note(store.RecordThenFree([&] { return AuditLog(&store).Append(event); },
                                      [&] { return Sweep(store, terms, older_than, collector); }));
  const auto live = store.ListRunning();
  collector.Scrub(live.ok() && live->empty() ? UINT64_MAX : kRewrittenBesideLiveRuns);
  return std::move(collector.result());
}

std::string ExpireSomeRuns(const Store& store, size_t most) {
  Collector collector(&store);
  const auto expired = ExpiredRuns(store);
  collector.Note(expired.status());
  if (expired.ok()) collector.Expire(*expired, "retention", most);
  const Collected& result = collector.result();
  if (!result.expired.empty()) {
    collector.RemoveFreedSnapshots();
    collector.Scrub(kRewrittenByRun);
  }
  if (!result.status.ok()) return Cat("cannot remove expired runs: ", MessageOf(result.status));
  if (result.expired.empty()) return "";
  return Cat("removed ", Count(result.expired.size(), "run"),
             " past retention.runs: ", absl::StrJoin(result.expired, ", "));
}

}  // namespace transom
