#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/status.h"
#include "common/unique_fd.h"

namespace transom::runner {

// The largest file that edit_file and apply_patch hold in memory.
inline constexpr size_t kMaxEditBytes = size_t{32} << 20;

// Where a path leads, as it was when resolved.
struct Entry {
  std::string path;  // From the workspace, with no link before its last component.
  mode_t mode = 0;   // 0 if nothing is there.
  uint64_t size = 0;

  bool exists() const { return mode != 0; }
};

// The workspace as the tools see it. Links are resolved here and every open refuses them, so a
// process that swaps one in meanwhile causes an error, never an escape. Errors are for the model.
class Tree {
 public:
  static absl::StatusOr<Tree> Open(const std::string& workspace);

  int fd() const { return root_.get(); }

  // `path` is relative or absolute, and need not exist. It and its links must stay inside. A link
  // for which `is_gone` holds is not followed, and nothing exists beneath it.
  enum class LastLink : uint8_t { kFollow, kKeep };
  absl::StatusOr<Entry> Resolve(
      std::string_view path, LastLink last = LastLink::kFollow,
      const std::function<bool(const std::string&)>& is_gone = nullptr) const;

  // Regular files only; never blocks.
  absl::StatusOr<UniqueFd> OpenFile(const Entry& entry) const;
  absl::StatusOr<std::string> ReadForEdit(const Entry& entry) const;

  absl::StatusOr<std::string> ReadLink(const Entry& entry) const;

  // Names similar paths that do exist.
  absl::Status NotFound(std::string_view path) const;

 private:
  Tree(std::string path, UniqueFd root) : path_(std::move(path)), root_(std::move(root)) {}

  absl::StatusOr<Entry> Inspect(std::string path) const;

  std::string path_;
  UniqueFd root_;
};

// An error unless `entry` is a regular file or missing.
absl::Status RequireFileOrNothing(const Entry& entry);

}  // namespace transom::runner
