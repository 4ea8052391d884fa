#include "controller/workspace/layer_writer.h"

#include <fcntl.h>

#include <ranges>

#include <atomic>
#include <mutex>
#include "absl/container/flat_hash_set.h"
#include "common/files.h"
#include "common/in_parallel.h"
#include "common/paths.h"
#include "controller/workspace/entry_finder.h"
#include "controller/workspace/file_copy.h"
#include "controller/workspace/git_config.h"
#include "controller/workspace/host_files.h"

namespace transom {
namespace {

using Entry = store::SnapshotIndex::Entry;

constexpr size_t kMaxGitTextBytes = size_t{256} << 20;

absl::Status MakeWhiteout(int layer, const std::string& path) {
  if (mknodat(layer, path.c_str(), S_IFCHR, 0) == 0) return absl::OkStatus();
  return ErrnoError(errno, Cat("cannot mark ", path, " as deleted"));
}

const EntryOrigin& OriginOf(const Entry& entry, const LayerJob& job) {
  static const EntryOrigin kWorkingFile;
  const auto found = job.listing->origins.find(entry.path());
  return found == job.listing->origins.end() ? kWorkingFile : found->second;
}

absl::StatusOr<UniqueFd> OpenSourceOf(const Entry& entry, const LayerJob& job, int flags) {
  const std::string& host_path = OriginOf(entry, job).host_path;
  return host_path.empty() ? OpenBeneath(job.source, entry.path(), flags)
                           : OpenWithoutLinks(host_path, flags);
}

absl::StatusOr<UniqueFd> CreateInLayer(const Entry& entry, int layer) {
  return OpenBeneath(layer, entry.path(), O_WRONLY | O_CREAT | O_EXCL, 0600);
}

// These return false if the user has removed or replaced the entry since the walk.
absl::StatusOr<bool> CopyLink(const Entry& entry, const LayerJob& job, int layer) {
  const auto link = OpenSourceOf(entry, job, O_PATH | O_NOFOLLOW);
  const auto text = link.ok() ? ReadLinkAt(link->get(), "") : link.status();
  if (!text.ok()) return false;
  if (symlinkat(text->c_str(), layer, entry.path().c_str()) != 0) {
    return ErrnoError(errno, "cannot make a link");
  }
  return true;
}

absl::StatusOr<bool> CopyFile(const Entry& entry, const LayerJob& job, int layer) {
  const EntryOrigin& origin = OriginOf(entry, job);
  if (origin.write) {
    ASSIGN_OR_RETURN(const UniqueFd to, CreateInLayer(entry, layer));
    RETURN_IF_ERROR(origin.write(to.get()));
    return true;
  }
  const auto from = OpenSourceOf(entry, job, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  const int error = ErrnoOf(from.status());
  if (error == ENOENT || error == ELOOP || error == ENOTDIR) return false;
  RETURN_IF_ERROR(from.status());
  struct stat info{};
  if (fstat(from->get(), &info) != 0 || !S_ISREG(info.st_mode)) return false;

  ASSIGN_OR_RETURN(const UniqueFd to, CreateInLayer(entry, layer));
  if (origin.has_urls) {
    ASSIGN_OR_RETURN(const std::string text, ReadAll(from->get(), kMaxGitTextBytes));
    RETURN_IF_ERROR(WriteAll(to.get(), WithoutUrlCredentials(text)));
  } else {
    RETURN_IF_ERROR(CopyContent(from->get(), to.get(), job.stop));
  }
  return true;
}

absl::Status CopyEntry(Entry& entry, const LayerJob& job, int layer, bool has_base) {
  if (S_ISDIR(entry.mode())) {
    if (mkdirat(layer, entry.path().c_str(), 0700) == 0) return absl::OkStatus();
    return ErrnoError(errno, "cannot make a folder");
  }
  ASSIGN_OR_RETURN(const bool copied, S_ISLNK(entry.mode()) ? CopyLink(entry, job, layer)
                                                            : CopyFile(entry, job, layer));
  if (copied) return FinishCopy(layer, entry.path(), entry.mode() | S_IRUSR, entry.mtime_ns());
  entry.set_racy(true);
  return has_base ? MakeWhiteout(layer, entry.path()) : absl::OkStatus();
}

class EntryCopier {
 public:
  EntryCopier(const LayerContents* contents, const LayerJob* job, int layer)
      : job_(*job), layer_(layer), has_base_(contents->has_base) {
    progress_.total_files = contents->entries.size();
    for (const Entry* entry : contents->entries) progress_.total_bytes += entry->size();
  }

  absl::Status Copy(const std::vector<Entry*>& entries, size_t threads) {
    InParallel(entries.size(), threads, [&](size_t i, size_t /*thread*/) {
      if (has_failed_) return;
      const absl::Status copied = CopyOne(*entries[i]);
      const std::scoped_lock lock(mutex_);
      status_.Update(copied);
      has_failed_ = !status_.ok();
      if (has_failed_) return;
      ++progress_.files;
      progress_.bytes += entries[i]->size();
      if (job_.on_progress) job_.on_progress(progress_);
    });
    return status_;
  }

 private:
  absl::Status CopyOne(Entry& entry) const {
    if (job_.stop.stop_requested()) return Error(ErrorCode::kCancelled, "stopped");
    absl::Status copied = CopyEntry(entry, job_, layer_, has_base_);
    if (copied.ok() || CodeOf(copied) != ErrorCode::kInternal) return copied;
    return absl::UnknownError(Cat(entry.path(), ": ", MessageOf(copied)));
  }

  const LayerJob& job_;
  int layer_;
  bool has_base_;
  std::mutex mutex_;
  CopyProgress progress_;
  absl::Status status_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

LayerContents WholeLayer(store::SnapshotIndex& wanted) {
  LayerContents contents;
  for (Entry& entry : *wanted.mutable_entries()) contents.entries.push_back(&entry);
  return contents;
}

LayerContents LayerOver(const store::SnapshotIndex& base, store::SnapshotIndex& wanted) {
  EntryFinder old_entries(&base);
  EntryFinder new_entries(&wanted);
  std::vector<bool> stays(base.entries_size());
  LayerContents contents{.has_base = true};
  absl::flat_hash_set<std::string_view> needed;
  const auto need_with_parents = [&needed](std::string_view path) {
    while (!path.empty() && needed.insert(path).second) path = ParentOf(path);
  };
  for (const Entry& entry : wanted.entries()) {
    const std::optional<int> old = old_entries.PlaceOf(entry.path());
    if (old) stays[*old] = true;
    if (!old || !IsUnchanged(base.entries(*old), entry)) need_with_parents(entry.path());
  }
  for (int i = 0; i < base.entries_size(); ++i) {
    if (stays[i]) continue;
    const Entry& entry = base.entries(i);
    // Whatever removes or replaces a folder already hides its children.
    const std::string_view folder = ParentOf(entry.path());
    const Entry* parent = new_entries.Find(std::string(folder));
    if (!folder.empty() && (parent == nullptr || !S_ISDIR(parent->mode()))) continue;
    contents.whiteouts.push_back(entry.path());
    need_with_parents(folder);
  }
  for (Entry& entry : *wanted.mutable_entries()) {
    if (needed.contains(entry.path())) contents.entries.push_back(&entry);
  }
  return contents;
}

absl::Status WriteLayer(const LayerContents& contents, const LayerJob& job) {
  ASSIGN_OR_RETURN(const UniqueFd layer, OpenAt(AT_FDCWD, job.target, O_PATH | O_DIRECTORY));
  // Folders come before what they hold, and the writers of made files share their state.
  std::vector<Entry*> in_order;
  std::vector<Entry*> in_any_order;
  for (Entry* entry : contents.entries) {
    const bool is_plain = S_ISREG(entry->mode()) && !OriginOf(*entry, job).write;
    (is_plain ? in_any_order : in_order).push_back(entry);
  }
  EntryCopier copier(&contents, &job, layer.get());
  RETURN_IF_ERROR(copier.Copy(in_order, 1));
  RETURN_IF_ERROR(copier.Copy(in_any_order, UsefulThreads()));
  for (const std::string& path : contents.whiteouts) {
    RETURN_IF_ERROR(MakeWhiteout(layer.get(), path));
  }
  // Last, because filling a folder changes its time.
  for (const Entry* entry : std::views::reverse(contents.entries)) {
    if (!S_ISDIR(entry->mode())) continue;
    RETURN_IF_ERROR(FinishCopy(layer.get(), entry->path(), entry->mode() | S_IRUSR | S_IXUSR,
                               entry->mtime_ns()));
  }
  return absl::OkStatus();
}

}  // namespace transom
