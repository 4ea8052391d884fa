#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/status.h"
#include "controller/workspace/blobs.h"
#include "transom/store/store.pb.h"

namespace transom {

enum class PatchStyle {
  // For `git apply`. A stored digest covers these bytes, so they must never change.
  kExact,
  // For a person: a binary file that is mostly text is shown as text, and any other is only named.
  kReadable,
};

struct RenderedFile {
  std::string text;
  uint64_t added_lines = 0;
  uint64_t removed_lines = 0;
  bool binary = false;
};

// One file's part of a git-format patch, with full object ids. No attribute or filter applies.
absl::StatusOr<RenderedFile> RenderFilePatch(const store::FileChange& file, const Blobs& blobs,
                                             PatchStyle style);

// The SHA-256 of the exact patch of all files.
absl::StatusOr<std::string> PatchDigest(const store::ChangeSet& change, const Blobs& blobs);

// Fails with kStoreError unless the change still renders to its recorded digest.
absl::Status VerifyChange(const store::ChangeSet& change, const Blobs& blobs);

// "added", "modified", "deleted" or "renamed".
std::string_view ChangeKind(const store::FileChange& file);

}  // namespace transom
