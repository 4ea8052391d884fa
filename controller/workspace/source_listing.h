#pragma once

#include <sys/stat.h>

#include <functional>
#include <set>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include <optional>
#include "common/status.h"
#include "controller/workspace/entry_finder.h"
#include "transom/store/store.pb.h"

namespace transom {

using SortedPaths = std::set<std::string, std::less<>>;

// Whether `paths` has `path` or a folder above it.
bool CoversPath(const SortedPaths& paths, std::string_view path);

// Whether a copy made for `old_entry` is surely right for `entry`.
bool IsUnchanged(const store::SnapshotIndex::Entry& old_entry,
                 const store::SnapshotIndex::Entry& entry);

// Where an entry of a git folder gets its content.
struct EntryOrigin {
  std::string host_path;                        // Absolute, with no link above its last part.
  bool has_urls = false;                        // They are copied without their credentials.
  std::function<absl::Status(int file)> write;  // In place of `host_path`.
};

// What a snapshot will and will not hold. Paths are relative to the workspace.
class SourceListing {
 public:
  using Entry = store::SnapshotIndex::Entry;

  // Of the working files. Null if the copy will lack it.
  const Entry* Find(const std::string& path) const;
  bool IsWithheld(std::string_view path) const { return CoversPath(withheld, path); }

  // Takes working files, or whole folders of them, back out.
  void Withhold(const SortedPaths& paths);

  // For a ".git" and what it holds. The folders above `path` are added as needed. It replaces an
  // earlier entry unless that is a folder, so nothing ever lies beneath a link.
  Entry& AddToGit(const Entry& entry, EntryOrigin origin);
  void AddMadeFolder(const std::string& path);
  void AddMadeText(const std::string& path, std::string text);
  // `write` is called only if the last snapshot had another `recipe`.
  Entry& AddMadeFile(const std::string& path, const std::string& recipe,
                     std::function<absl::Status(int file)> write);

  // The answer that the last snapshot had for `question`, or else a new one.
  std::string Recall(const std::string& question, const std::function<std::string()>& work_out);

  store::SnapshotIndex index;
  const store::SnapshotIndex* last = &store::SnapshotIndex::default_instance();
  std::unordered_map<std::string, EntryOrigin> origins;
  SortedPaths withheld;                   // Hidden, excluded, unreadable, or not a plain file.
  SortedPaths hidden;                     // Those of them that are secrets.
  std::vector<std::string> unreadable;    // Also in `withheld`.
  std::vector<std::string> repositories;  // Folders that hold a ".git", which is not yet listed.
  std::vector<std::string> bare_repositories;
  std::vector<std::string> warnings;

 private:
  mutable std::optional<EntryFinder> finder_;
  std::unordered_map<std::string, Entry*> git_entries_;
};

}  // namespace transom
