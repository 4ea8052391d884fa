#include "controller/workspace/snapshot.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <climits>
#include <optional>
#include <set>

#include "common/files.h"
#include "common/git_mode.h"
#include "common/paths.h"
#include "controller/workspace/copy_warnings.h"
#include "controller/workspace/digest.h"
#include "controller/workspace/family.h"
#include "controller/workspace/file_copy.h"
#include "controller/workspace/git_copy.h"
#include "controller/workspace/git_facts.h"
#include "controller/workspace/secret_screen.h"
#include "controller/workspace/source_walk.h"

namespace transom {
namespace {

constexpr size_t kFamilyDigits = 24;

// A copy is not synced, so one from before a reboot is never built upon. Nor is one that was made
// under other rules, so that no layer holds what they keep out.
std::string FamilyOf(const CopySurvey& survey) {
  Digest digest;
  digest.Add(BootId());
  digest.Add(survey.policy.history ? "with history" : "without history").Add(survey.workspace);
  digest.Add(survey.fence);
  for (const std::string& path : survey.listing.withheld)
    digest.Add(std::string_view("\0", 1)).Add(path);
  return digest.Finish().substr(0, kFamilyDigits);
}

// Null if there is none. An arena saves much of the time that its many entries take.
using StoredIndex = std::shared_ptr<const store::SnapshotIndex>;
StoredIndex ReadIndex(const std::string& family, const std::string& name) {
  const auto bytes = ReadFileAt(AT_FDCWD, Cat(family, "/", name, "/index"), INT_MAX);
  const auto arena = std::make_shared<google::protobuf::Arena>();
  auto* index = google::protobuf::Arena::CreateMessage<store::SnapshotIndex>(arena.get());
  if (name.empty() || !bytes.ok() || !index->ParseFromString(*bytes)) return nullptr;
  return {arena, index};
}

absl::Status WriteWhole(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".new";
  RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, draft, bytes));
  if (rename(draft.c_str(), path.c_str()) != 0) {
    return ErrnoError(errno, Cat("cannot write ", path));
  }
  return absl::OkStatus();
}

// Each second layer repeats the changes of the last, so past this share a whole copy pays.
bool IsWorthALayer(const LayerContents& contents, const store::SnapshotIndex& whole) {
  constexpr uint64_t kBytesPerEntry = 16384;  // Roughly what making a file costs.
  uint64_t part = contents.whiteouts.size() * kBytesPerEntry;
  uint64_t total = 0;
  for (const auto* entry : contents.entries) part += entry->size() + kBytesPerEntry;
  for (const auto& entry : whole.entries()) total += entry.size() + kBytesPerEntry;
  return part * 3 < total;
}

absl::Status WriteSnapshot(const std::string& folder, const std::string& base,
                           const LayerContents& contents, const store::SnapshotIndex& index,
                           LayerJob job) {
  job.target = JoinPath(folder, "tree");
  RETURN_IF_ERROR(MakeFolders(folder, 0700));
  RETURN_IF_ERROR(MakeSandboxFolder(job.target, 0755));
  RETURN_IF_ERROR(WriteLayer(contents, job));
  if (contents.has_base) RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, JoinPath(folder, "base"), base));
  return WriteWhole(JoinPath(folder, "index"), index.SerializeAsString());
}

// Whether `index` knows something that the next snapshot would have to work out again.
bool KnowsMore(const store::SnapshotIndex& index, const store::SnapshotIndex& last) {
  return index.screened_for() != last.screened_for() ||
         std::ranges::any_of(index.memos(),
                             [&](const auto& memo) { return !last.memos().contains(memo.first); });
}

// Returns the name of a snapshot that matches `index`. `last` is the index of `latest`.
absl::StatusOr<std::string> FindOrWrite(const std::string& family, const std::string& latest,
                                        const StoredIndex& last, store::SnapshotIndex& index,
                                        const LayerJob& job) {
  std::string base = ReadMemberName(JoinPath(family, latest), "base");
  std::optional<LayerContents> contents;
  if (last) {
    contents = LayerOver(*last, index);
    if (contents->entries.empty() && contents->whiteouts.empty()) {
      if (KnowsMore(index, *last)) {
        WriteWhole(Cat(family, "/", latest, "/index"), index.SerializeAsString()).IgnoreError();
      }
      return latest;
    }
    if (base.empty()) {
      base = latest;
    } else {
      const auto whole = ReadIndex(family, base);
      contents = whole ? std::optional(LayerOver(*whole, index)) : std::nullopt;
    }
  }
  if (!contents || !IsWorthALayer(*contents, index)) contents = WholeLayer(index);

  // Built under one fixed name, so that the next copy clears away a killed one.
  const std::string draft = JoinPath(family, "draft");
  std::string name = RandomId();
  RETURN_IF_ERROR(RemoveTree(AT_FDCWD, draft));
  absl::Status written = WriteSnapshot(draft, base, *contents, index, job);
  if (!written.ok() && contents->has_base && !job.stop.stop_requested()) {
    // Not every file system can hold a whiteout, and a whole layer needs none.
    RETURN_IF_ERROR(RemoveTree(AT_FDCWD, draft));
    written = WriteSnapshot(draft, base, WholeLayer(index), index, job);
  }
  if (!written.ok()) {
    RemoveTree(AT_FDCWD, draft).IgnoreError();
    return written;
  }
  if (rename(draft.c_str(), JoinPath(family, name).c_str()) != 0) {
    return ErrnoError(errno, Cat("cannot rename ", draft));
  }
  RETURN_IF_ERROR(WriteWhole(JoinPath(family, "latest"), name));
  return name;
}

// `gc` removes an empty family's folder, under its lock.
absl::StatusOr<UniqueFd> MakeAndLockFamily(const std::string& family) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    RETURN_IF_ERROR(MakeFolders(family, 0700));
    auto lock = LockFolder(family, LOCK_EX);
    struct stat info{};
    const bool removed = lock.ok() ? fstat(lock->get(), &info) == 0 && info.st_nlink == 0
                                   : ErrnoOf(lock.status()) == ENOENT;
    if (!removed) return lock;
  }
  return ErrnoError(ENOLCK, Cat("cannot lock ", family));
}

// People write paths: "./secret" and "/home/me/app/secret" would match nothing as patterns.
WorkspacePolicy WithPathsAsPatterns(WorkspacePolicy policy, const std::string& workspace) {
  for (std::vector<std::string>* patterns : {&policy.hide, &policy.exclude}) {
    std::vector<std::string> spelled;
    for (const std::string& pattern : *patterns) {
      spelled.push_back(pattern);
      const size_t start = pattern.starts_with('!') ? 1 : 0;
      for (const std::string& prefix : {Cat("./"), workspace + "/"}) {
        if (pattern.compare(start, prefix.size(), prefix) != 0) continue;
        spelled.push_back(
            Cat(pattern.substr(0, start), "/", pattern.substr(start + prefix.size())));
      }
    }
    *patterns = std::move(spelled);
  }
  return policy;
}

CopySurvey StartSurvey(const SnapshotRequest& request) {
  const WorkspacePolicy policy = WithPathsAsPatterns(request.policy, request.workspace);
  return {.workspace = request.workspace,
          .fence = request.fence,
          .policy = policy,
          .rules = HideRules(policy, request.keys),
          .home = request.home,
          .user_ignore_file = request.user_ignore_file,
          .mount_points = {request.mount_points.begin(), request.mount_points.end()},
          .stop = request.stop};
}

// Takes the secrets out of a listing of the working files, and adds git. Returns warnings.
absl::StatusOr<std::vector<std::string>> FinishSurvey(CopySurvey& survey, SourceWalker& walker,
                                                      int root) {
  survey.repositories = FindRepositories(survey.workspace, survey.fence, survey.listing);
  ASSIGN_OR_RETURN(SortedPaths unexpected, HideByContent(survey, root));
  unexpected.merge(walker.HideAliases(survey.workspace));
  ASSIGN_OR_RETURN(const auto with_history, AddGitFolders(survey, walker));
  return WarningsAbout(survey, unexpected, with_history);
}

}  // namespace

absl::StatusOr<Snapshot> Snapshot::Open(const std::string& folder, const std::string& id) {
  Snapshot snapshot;
  snapshot.id_ = snapshot.source_id_ = id;
  const std::string named = JoinPath(folder, id);
  const std::string_view family = ParentOf(named);
  std::vector<std::string> members;
  if (const std::string installed = ReadMemberName(named, "installed"); !installed.empty()) {
    ASSIGN_OR_RETURN(snapshot.prepared_lock_, LockFolder(named, LOCK_SH));
    snapshot.source_id_ = JoinPath(ParentOf(id), ReadMemberName(named, "base"));
    members.push_back(JoinPath(family, installed));
    snapshot.saved_folders_ = JoinPath(members[0], "saved");
  }
  snapshot.source_folder_ = members.emplace_back(JoinPath(folder, snapshot.source_id_));
  if (const std::string base = ReadMemberName(members.back(), "base"); !base.empty()) {
    members.push_back(JoinPath(family, base));
  }
  for (const std::string& member : members) {
    ASSIGN_OR_RETURN(snapshot.locks_.emplace_back(), LockFolder(member, LOCK_SH));
    snapshot.layers_.push_back(JoinPath(member, "tree"));
  }
  return snapshot;
}

std::shared_ptr<const store::SnapshotIndex> Snapshot::Index() const {
  return ReadIndex(std::string(ParentOf(source_folder_)), std::string(NameOf(source_folder_)));
}

CopyProgress Snapshot::Totals() const {
  const auto index = Index();
  if (!index) return {};
  CopyProgress totals{.total_files = static_cast<uint64_t>(index->entries_size())};
  for (const auto& entry : index->entries()) totals.total_bytes += entry.size();
  return totals;
}

int64_t Snapshot::NewestTimeNs() const {
  const auto index = Index();
  int64_t newest = 0;
  if (!index) return newest;
  for (const auto& entry : index->entries()) newest = std::max<int64_t>(newest, entry.mtime_ns());
  return newest;
}

absl::StatusOr<Snapshot::File> Snapshot::Read(const std::string& path, size_t max_bytes) const {
  for (const UniqueFd& member : locks_) {
    const std::string name = JoinPath("tree", path);
    const auto found = OpenBeneath(member.get(), name, O_PATH | O_NOFOLLOW);
    const int error = ErrnoOf(found.status());
    if (error == ENOENT) continue;
    // A whiteout, a file or a link stands where a folder of the path would be.
    if (error == ENOTDIR || error == ELOOP) break;
    RETURN_IF_ERROR(found.status());
    struct stat info{};
    if (fstat(found->get(), &info) != 0) return ErrnoError(errno, Cat("cannot read ", path));
    File file{.git_mode = GitModeOf(info.st_mode)};
    if (file.git_mode == 0) break;
    if (static_cast<uint64_t>(info.st_size) > max_bytes) return ErrnoError(EFBIG, path);
    ASSIGN_OR_RETURN(file.content, file.git_mode == kGitLink
                                       ? ReadLinkAt(found->get(), "")
                                       : ReadFileBeneath(member.get(), name, max_bytes));
    return file;
  }
  return File();
}

absl::StatusOr<Snapshot::File> Snapshot::ReadThroughLinks(std::string path,
                                                          size_t max_bytes) const {
  for (int links = 0; links < 8 && !path.empty(); ++links) {
    ASSIGN_OR_RETURN(File file, Read(path, max_bytes));
    if (file.git_mode != kGitLink) return file;
    if (file.content.starts_with('/')) break;
    const std::string folder = JoinPath("/snapshot", ParentOf(path));
    path = RelativeTo(AbsolutePath(file.content, folder), "/snapshot").value_or("");
  }
  return File();
}

std::string FamilyNamed(std::string_view name) { return Sha256(name).substr(0, kFamilyDigits); }

absl::StatusOr<TakenSnapshot> TakeSnapshot(const std::string& folder,
                                           const SnapshotRequest& request) {
  const auto source = OpenWithoutLinks(request.workspace, O_RDONLY | O_DIRECTORY);
  if (!source.ok()) {
    return Error(ErrorCode::kBadWorkspace,
                 Cat(MessageOf(source.status()), ". Name a folder that you can read with -C."));
  }
  CopySurvey survey = StartSurvey(request);
  SourceListing& listing = survey.listing;
  SourceWalker walker(&listing, &survey.policy, &survey.rules, request.private_paths, request.stop);
  RETURN_IF_ERROR(walker.WalkWorkspace(source->get()));

  const std::string family_name = request.family.empty() ? FamilyOf(survey) : request.family;
  const std::string family = JoinPath(folder, family_name);
  ASSIGN_OR_RETURN(const UniqueFd lock, MakeAndLockFamily(family));
  const std::string latest = ReadMemberName(family, "latest");
  const StoredIndex last = ReadIndex(family, latest);
  if (last) listing.last = &*last;
  listing.index.set_screened_for(survey.rules.KeyMark(family_name));
  ASSIGN_OR_RETURN(std::vector<std::string> warnings, FinishSurvey(survey, walker, source->get()));

  const LayerJob job{.source = source->get(),
                     .listing = &listing,
                     .on_progress = request.on_progress,
                     .stop = request.stop};
  ASSIGN_OR_RETURN(const std::string name, FindOrWrite(family, latest, last, listing.index, job));
  ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Open(folder, JoinPath(family_name, name)));
  return TakenSnapshot{.snapshot = std::move(snapshot),
                       .brief = FactsForExport(survey),
                       .hidden = {listing.hidden.begin(), listing.hidden.end()},
                       .warnings = std::move(warnings)};
}

absl::Status RemoveUnusedSnapshots(const std::string& folder, const std::string& id,
                                   const std::function<bool(const std::string& id)>& is_needed) {
  const std::string family = JoinPath(folder, ParentOf(id));
  ASSIGN_OR_RETURN(const UniqueFd lock, LockFolder(family, LOCK_EX));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(lock.get()));
  std::set<std::string> kept = {"latest"};
  for (const std::string& name : names) {
    // A run is recorded while it has its snapshot open, so the lock comes before the question.
    if (LockFolder(JoinPath(family, name), LOCK_EX | LOCK_NB).ok() &&
        !is_needed(JoinPath(ParentOf(id), name))) {
      continue;
    }
    const std::string base = ReadMemberName(JoinPath(family, name), "base");
    kept.insert({name, base, ReadMemberName(JoinPath(family, name), "installed")});
    if (!base.empty()) kept.insert(ReadMemberName(JoinPath(family, base), "base"));
  }
  if (!kept.contains(ReadMemberName(family, "latest"))) kept.erase("latest");
  // The pointer goes first, so that nothing is ever built on a half-removed snapshot.
  if (!kept.contains("latest")) RETURN_IF_ERROR(RemoveTree(lock.get(), "latest"));
  for (const std::string& name : names) {
    if (kept.contains(name)) continue;
    unlinkat(lock.get(), JoinPath(name, "terms").c_str(), 0);  // Likewise.
    RETURN_IF_ERROR(RemoveTree(lock.get(), name));
  }
  return absl::OkStatus();
}

absl::Status RemoveSnapshotDrafts(const std::string& folder) {
  ASSIGN_OR_RETURN(const UniqueFd all, OpenAt(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const std::vector<std::string> families, ListFolder(all.get()));
  for (const std::string& family : families) {
    const auto lock = LockFolder(JoinPath(folder, family), LOCK_EX | LOCK_NB);
    if (lock.ok()) RETURN_IF_ERROR(RemoveTree(lock->get(), "draft"));
  }
  return absl::OkStatus();
}

}  // namespace transom
