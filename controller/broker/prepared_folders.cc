#include "controller/broker/prepared_folders.h"

#include <fcntl.h>

#include <algorithm>

#include "common/files.h"
#include "common/layers/tree_node.h"
#include "common/paths.h"
#include "controller/broker/stage_verdict.h"
#include "controller/broker/written_folders.h"
#include "controller/workspace/tree_copy.h"

namespace transom {
namespace {

// They would double what every run copies, and are of no use without a network.
constexpr const char* kDownloadCaches[] = {".cache/pip", ".npm/_cacache", ".npm/_logs"};

std::string HomeIn(const runner::Plan& plan) {
  constexpr std::string_view kStart = "HOME=";
  for (const std::string& variable : plan.serve().environment()) {
    if (variable.starts_with(kStart)) return variable.substr(kStart.size());
  }
  return "";
}

bool IsPlanned(const runner::Plan& plan, const std::string& path) {
  // The runner adds its rename library to this list.
  return path == "/etc/ld.so.preload" ||
         std::ranges::count(plan.mounts(), path, &runner::Mount::target) > 0;
}

// Adds what was written in an image, apart from the home folder and Python's byte code.
absl::Status FindImageWrites(const runner::Plan& plan, const UniqueFd& folder,
                             const std::string& path, std::vector<std::string>& written) {
  constexpr size_t kMaxPathBytes = 400;  // Each level holds a descriptor.
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(folder));
  for (const std::string& name : names) {
    const std::string inner = Cat(path, "/", name);
    if (inner == HomeIn(plan) || name == "__pycache__" || IsPlanned(plan, inner)) continue;
    ASSIGN_OR_RETURN(const TreeNode node, TreeNode::Find(folder.get(), name));
    const auto child = node.OpenFolder();
    if (node.is_folder() && child.ok() && inner.size() < kMaxPathBytes) {
      RETURN_IF_ERROR(FindImageWrites(plan, *child, inner, written));
    } else {
      written.push_back(inner);
    }
  }
  return absl::OkStatus();
}

absl::Status RequireImageUnchanged(const runner::Plan& plan, const std::string& upper) {
  ASSIGN_OR_RETURN(const UniqueFd root, OpenAt(AT_FDCWD, upper, O_RDONLY | O_DIRECTORY));
  std::vector<std::string> written;
  RETURN_IF_ERROR(FindImageWrites(plan, root, "", written));
  if (written.empty()) return absl::OkStatus();
  return Error(ErrorCode::kPrepareFailed,
               Cat("the prepare command changed the image outside its home: ", NamePaths(written),
                   ". Build that into the image, or install into the home folder or an ignored ",
                   "folder of the workspace."));
}

PathSet DownloadCachesIn(const WrittenFolder& folder, const std::string& home) {
  PathSet caches;
  for (const char* cache : kDownloadCaches) {
    if (auto path = RelativeTo(JoinPath(home, cache), folder.target)) caches.insert(*path);
  }
  return caches;
}

}  // namespace

absl::Status SavePreparedFolders(const RunFiles& stage, const runner::Plan& plan,
                                 const std::string& to, const std::stop_token& stop) {
  RETURN_IF_ERROR(MakeFolders(to, 0700));
  TreeCopier copier(JoinPath(stage.scratch(), "links"), UINT64_MAX, stop);
  for (const WrittenFolder& folder : WrittenFolders(plan, stage.scratch())) {
    const std::string from = JoinPath(stage.scratch(), folder.path);
    const bool is_temporary = folder.target == "/tmp" || folder.target == "/var/tmp";
    if (is_temporary || access(from.c_str(), F_OK) != 0) continue;
    if (folder.target == "/") RETURN_IF_ERROR(RequireImageUnchanged(plan, from));
    const PathSet caches = DownloadCachesIn(folder, HomeIn(plan));
    RETURN_IF_ERROR(copier.Copy(from, JoinPath(to, folder.name), {.leave_out = &caches}));
    if (RequireMountsInPlace(plan, folder.target, JoinPath(to, folder.name)).ok()) continue;
    return Error(ErrorCode::kPrepareFailed,
                 Cat("the prepare command moved, replaced or locked a folder above a mount in ",
                     folder.target, ", so no sandbox could start from its files."));
  }
  return absl::OkStatus();
}

absl::Status RestorePreparedFolders(const Snapshot& snapshot, const RunFiles& files,
                                    runner::Plan& plan, const std::stop_token& stop) {
  if (!snapshot.is_prepared()) return absl::OkStatus();
  // A run that falls back to a plain copy is planned a second time.
  const std::string mark = JoinPath(files.scratch(), "prepared");
  const bool is_filled = access(mark.c_str(), F_OK) == 0;
  TreeCopier copier(JoinPath(files.scratch(), "links"), UINT64_MAX, stop);
  for (const WrittenFolder& folder : WrittenFolders(plan, files.scratch())) {
    const std::string from = JoinPath(snapshot.saved_folders(), folder.name);
    if (access(from.c_str(), F_OK) != 0) continue;
    // Again, because a new plan follows the host, which may have more to cover by now.
    RETURN_IF_ERROR(RequireMountsInPlace(plan, folder.target, from));
    if (!is_filled) RETURN_IF_ERROR(copier.Copy(from, JoinPath(files.scratch(), folder.path), {}));
    DropStepsThatWrite(plan, files.scratch(), folder.target);
  }
  return WriteFileAt(AT_FDCWD, mark, "");
}

}  // namespace transom
