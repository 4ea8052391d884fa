#include "controller/workspace/snapshot_head.h"

#include <algorithm>

#include "common/git_mode.h"
#include "common/paths.h"
#include "controller/workspace/git_folder.h"

namespace transom {
namespace {

// Only a one-commit repository has refs that Transom wrote itself.
bool HasCopiedRefs(const Snapshot& snapshot) {
  const auto index = snapshot.Index();
  return index && std::ranges::none_of(index->entries(), [](const auto& entry) {
           return entry.path() == ".git/packed-refs" && !entry.recipe().empty();
         });
}

}  // namespace

std::string GitHeadOf(const Snapshot& snapshot) {
  if (!HasCopiedRefs(snapshot)) return "";
  const auto read = [&snapshot](const std::string& name, size_t max_bytes) {
    const auto file = snapshot.Read(JoinPath(".git", name), max_bytes);
    return file.ok() && file->git_mode != kGitLink ? file->content : "";
  };
  const std::string sha256_id = ResolveHead(read, 32);
  return HexOf(sha256_id.empty() ? ResolveHead(read, 20) : sha256_id);
}

}  // namespace transom
