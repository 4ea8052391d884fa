#include "controller/workspace/upper_copy.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <array>
#include <climits>
#include <cstdio>

#include "common/files.h"
#include "common/identity.h"
#include "common/paths.h"
#include "controller/workspace/node_copy.h"
#include "controller/workspace/path_sets.h"

namespace transom {
namespace {

absl::Status CopyOverlayAttributes(int from, int to) {
  for (const char* mark : {"opaque", "redirect"}) {
    const std::string attribute = OverlayAttribute(mark);
    std::array<char, PATH_MAX> value;
    const ssize_t size = fgetxattr(from, attribute.c_str(), value.data(), value.size());
    if (size < 0 && (errno == ENODATA || errno == ENOTSUP)) continue;
    if (size < 0 || fsetxattr(to, attribute.c_str(), value.data(), size, 0) != 0) {
      return ErrnoError(errno, Cat("cannot copy ", attribute));
    }
  }
  return absl::OkStatus();
}

absl::Status MarkDeleted(int folder, const std::string& name) {
  if (mknodat(folder, name.c_str(), S_IFCHR, 0) == 0) return absl::OkStatus();
  return ErrnoError(errno, Cat("cannot mark ", name, " as deleted"));
}

absl::Status CopyUpperFolder(const UniqueFd& from, const std::string& folder, int to,
                             CopyBounds& bounds) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(from));
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const TreeNode node, TreeNode::Find(from.get(), name));
    const std::string path = JoinPath(folder, name);
    const auto fill = [&](int child) -> absl::Status {
      ASSIGN_OR_RETURN(const UniqueFd source, node.OpenFolder());
      RETURN_IF_ERROR(CopyOverlayAttributes(source.get(), child));
      return CopyUpperFolder(source, path, child, bounds);
    };
    // A whiteout stays one, and a dropped special file must still hide what it replaced.
    RETURN_IF_ERROR(node.is_folder() || node.is_blob() ? CopyNode(node, path, to, bounds, fill)
                                                       : MarkDeleted(to, name));
  }
  return absl::OkStatus();
}

using PathTest = std::function<bool(const std::string& path)>;

// Every name that is gone gets its own whiteout, so no folder needs to be opaque.
absl::Status CopyTouched(const LayeredFolder& from, const LayeredFolder& snapshot,
                         const PathTest& is_touched, const std::string& folder, int to,
                         CopyBounds& bounds) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, from.Names());
  ASSIGN_OR_RETURN(const std::vector<std::string> old_names, snapshot.Names());
  for (const std::string& name : UnionOf(names, old_names)) {
    const std::string path = JoinPath(folder, name);
    if (!is_touched(path)) continue;
    ASSIGN_OR_RETURN(const TreeNode node, from.Find(name));
    ASSIGN_OR_RETURN(const TreeNode old_node, snapshot.Find(name));
    const auto fill = [&](int child) -> absl::Status {
      ASSIGN_OR_RETURN(const LayeredFolder source, from.OpenChild(name));
      ASSIGN_OR_RETURN(const LayeredFolder old_source, snapshot.OpenChild(name));
      return CopyTouched(source, old_source, is_touched, path, child, bounds);
    };
    if (node.is_folder() || node.is_blob()) {
      RETURN_IF_ERROR(CopyNode(node, path, to, bounds, fill));
    } else if (old_node.exists()) {
      RETURN_IF_ERROR(MarkDeleted(to, name));
    }
  }
  return absl::OkStatus();
}

absl::Status CopyTouchedTree(const std::string& from, const PathTest& is_touched,
                             const std::vector<std::string>& snapshot, const std::string& to,
                             CopyBounds& bounds) {
  ASSIGN_OR_RETURN(const TreeNode root, TreeNode::Find(AT_FDCWD, from));
  const ReadPermit permit(root);
  ASSIGN_OR_RETURN(const LayeredFolder source, LayeredFolder::Open({from}));
  ASSIGN_OR_RETURN(const LayeredFolder old_source, LayeredFolder::Open(snapshot));
  ASSIGN_OR_RETURN(const UniqueFd target, OpenAt(AT_FDCWD, to, O_RDONLY | O_DIRECTORY));
  return CopyTouched(source, old_source, is_touched, "", target.get(), bounds);
}

// A full disk says nothing about the file system, and the next write will report it.
absl::Status Verdict(int result, std::string_view operation) {
  if (result == 0 || errno == ENOSPC || errno == EDQUOT) return absl::OkStatus();
  return ErrnoError(errno, operation);
}

}  // namespace

absl::Status CopyUpperLayer(const std::string& from, const std::string& to, CopyBounds bounds) {
  ASSIGN_OR_RETURN(const TreeNode root, TreeNode::Find(AT_FDCWD, from));
  const ReadPermit permit(root);
  ASSIGN_OR_RETURN(const UniqueFd source, OpenAt(AT_FDCWD, from, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const UniqueFd target, OpenAt(AT_FDCWD, to, O_RDONLY | O_DIRECTORY));
  return CopyUpperFolder(source, "", target.get(), bounds);
}

absl::Status CopyAsUpperLayer(const std::string& from, const PathSet& untouched,
                              const std::vector<std::string>& snapshot, const std::string& to,
                              CopyBounds bounds) {
  const auto is_touched = [&](const std::string& path) { return !untouched.contains(path); };
  return CopyTouchedTree(from, is_touched, snapshot, to, bounds);
}

absl::Status CopyPartsAsLayer(const std::string& from, const PathSet& roots,
                              const std::vector<std::string>& snapshot, const std::string& to,
                              CopyBounds bounds) {
  const PathSet above = FoldersAbove(roots);
  const auto is_wanted = [&](const std::string& path) {
    return above.contains(path) || IsWithinAny(path, roots);
  };
  return CopyTouchedTree(from, is_wanted, snapshot, to, bounds);
}

std::string OverlayAttribute(std::string_view mark) {
  return Cat(SandboxIdentity().machine_root ? "trusted" : "user", ".overlay.", mark);
}

absl::Status TryUpperLayerOperations(const std::string& folder) {
  const std::string first = JoinPath(folder, "whiteout");
  const std::string second = JoinPath(folder, "renamed");
  const std::string attribute = OverlayAttribute("opaque");
  const int marked = setxattr(folder.c_str(), attribute.c_str(), "y", 1, 0);
  // A root that may not write trusted attributes may not mount either, and will be told so.
  if (marked != 0 && errno == EPERM && SandboxIdentity().machine_root) return absl::OkStatus();
  RETURN_IF_ERROR(Verdict(marked, "cannot set an extended attribute"));
  if (const int made = mknod(first.c_str(), S_IFCHR, 0); made != 0) {
    return Verdict(made, "cannot make a whiteout");
  }
  return Verdict(renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_WHITEOUT),
                 "cannot rename with a whiteout");
}

}  // namespace transom
