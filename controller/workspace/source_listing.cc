#include "controller/workspace/source_listing.h"

#include <algorithm>

#include "common/files.h"
#include "common/paths.h"
#include "controller/workspace/digest.h"

namespace transom {

bool CoversPath(const SortedPaths& paths, std::string_view path) {
  for (; !path.empty() && path != "/" && !paths.empty(); path = ParentOf(path)) {
    if (paths.contains(path)) return true;
  }
  return false;
}

bool IsUnchanged(const SourceListing::Entry& old_entry, const SourceListing::Entry& entry) {
  return !old_entry.racy() && old_entry.mode() == entry.mode() &&
         old_entry.size() == entry.size() && old_entry.mtime_ns() == entry.mtime_ns() &&
         old_entry.ctime_ns() == entry.ctime_ns() && old_entry.inode() == entry.inode() &&
         old_entry.recipe() == entry.recipe();
}

const SourceListing::Entry* SourceListing::Find(const std::string& path) const {
  if (!finder_) finder_.emplace(&index);
  return git_entries_.contains(path) ? nullptr : finder_->Find(path);
}

void SourceListing::Withhold(const SortedPaths& paths) {
  if (paths.empty()) return;
  finder_.reset();
  auto& entries = *index.mutable_entries();
  const auto kept_end =
      std::stable_partition(entries.pointer_begin(), entries.pointer_end(),
                            [&](const Entry* entry) { return !CoversPath(paths, entry->path()); });
  const int kept = static_cast<int>(kept_end - entries.pointer_begin());
  entries.DeleteSubrange(kept, entries.size() - kept);
  withheld.insert(paths.begin(), paths.end());
}

SourceListing::Entry& SourceListing::AddToGit(const Entry& entry, EntryOrigin origin) {
  const std::string parent(ParentOf(entry.path()));
  if (const auto known = git_entries_.find(parent);
      known == git_entries_.end() ? Cat("/", parent, "/").find("/.git/") != std::string::npos
                                  : !S_ISDIR(known->second->mode())) {
    AddMadeFolder(parent);
  }
  Entry*& slot = git_entries_[entry.path()];
  // The finder points into the path that this would replace.
  if (slot != nullptr && !S_ISDIR(slot->mode())) finder_.reset();
  if (slot == nullptr) slot = index.add_entries();
  if (S_ISDIR(slot->mode())) return *slot;
  *slot = entry;
  origins[entry.path()] = std::move(origin);
  return *slot;
}

void SourceListing::AddMadeFolder(const std::string& path) {
  Entry entry;
  entry.set_path(path);
  entry.set_mode(S_IFDIR | 0755);
  AddToGit(entry, {});
}

SourceListing::Entry& SourceListing::AddMadeFile(const std::string& path, const std::string& recipe,
                                                 std::function<absl::Status(int file)> write) {
  Entry entry;
  entry.set_path(path);
  entry.set_mode(S_IFREG | 0644);
  entry.set_recipe(recipe);
  // A build may depend on the time of the file that this stands in for.
  if (const auto known = git_entries_.find(path); known != git_entries_.end()) {
    entry.set_mtime_ns(known->second->mtime_ns());
  }
  return AddToGit(entry, {.write = std::move(write)});
}

void SourceListing::AddMadeText(const std::string& path, std::string text) {
  const std::string recipe = Sha256(text);
  AddMadeFile(path, recipe, [text = std::move(text)](int file) { return WriteAll(file, text); });
}

std::string SourceListing::Recall(const std::string& question,
                                  const std::function<std::string()>& work_out) {
  const std::string key = Sha256(question);
  const auto known = last->memos().find(key);
  return (*index.mutable_memos())[key] = known == last->memos().end() ? work_out() : known->second;
}

}  // namespace transom
