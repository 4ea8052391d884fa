#include "runner/tools/tree.h"

#include <fcntl.h>

#include <vector>

#include "absl/strings/str_join.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"
#include "runner/tools/messages.h"
#include "runner/tools/similar.h"

namespace transom::runner {
namespace {

constexpr int kMaxLinks = 40;

// The first component ends up last, where it is taken from.
void PushComponents(std::string_view path, std::vector<std::string>& pending) {
  const std::vector<std::string_view> parts = SplitPath(path);
  pending.insert(pending.end(), parts.rbegin(), parts.rend());
}

}  // namespace

absl::StatusOr<Tree> Tree::Open(const std::string& workspace) {
  ASSIGN_OR_RETURN(UniqueFd root, OpenAt(AT_FDCWD, workspace, O_PATH | O_DIRECTORY));
  return Tree(AbsolutePath(workspace, "/"), std::move(root));
}

absl::StatusOr<Entry> Tree::Inspect(std::string path) const {
  const auto handle = OpenBeneath(fd(), path, O_PATH | O_NOFOLLOW);
  const int error = ErrnoOf(handle.status());
  if (error == ENOENT || error == ENOTDIR) return Entry{.path = std::move(path)};
  if (!handle.ok()) return FileFailure("open", path, error);
  struct stat info{};
  if (fstat(handle->get(), &info) != 0) return FileFailure("open", path, errno);
  return Entry{std::move(path), info.st_mode, static_cast<uint64_t>(info.st_size)};
}

absl::StatusOr<Entry> Tree::Resolve(std::string_view path, LastLink last,
                                    const std::function<bool(const std::string&)>& is_gone) const {
  if (path.find('\0') != std::string_view::npos) return Refusal("A path cannot hold a NUL byte.");
  std::vector<std::string> pending;
  PushComponents(path, pending);
  std::string here = path.starts_with('/') ? "/" : path_;
  int links = 0;
  std::string gone_link;
  const auto inspect = [&](const std::string& inside) -> absl::StatusOr<Entry> {
    if (!gone_link.empty() && IsWithin(ParentOf(inside), gone_link)) return Entry{.path = inside};
    return Inspect(inside);
  };
  while (!pending.empty()) {
    here = AbsolutePath(pending.back(), here);
    pending.pop_back();
    // The folders above the workspace are passed through by name alone.
    if (IsWithin(path_, here)) continue;
    const auto inside = RelativeTo(here, path_);
    if (!inside) break;
    ASSIGN_OR_RETURN(const Entry entry, inspect(*inside));
    if (!S_ISLNK(entry.mode) || (pending.empty() && last == LastLink::kKeep)) continue;
    if (is_gone && is_gone(entry.path)) {
      gone_link = entry.path;
      continue;
    }
    if (++links > kMaxLinks) return FileFailure("open", path, ELOOP);
    ASSIGN_OR_RETURN(const std::string target, ReadLink(entry));
    here = std::string(target.starts_with('/') ? "/" : ParentOf(here));
    PushComponents(target, pending);
  }
  if (const auto inside = RelativeTo(here, path_)) return inspect(*inside);
  return Refusal(Shown(path), links > 0 ? " leads through a symbolic link to a place" : " is",
                 " outside the workspace. The file tools take only paths inside ", Shown(path_),
                 ".");
}

absl::StatusOr<UniqueFd> Tree::OpenFile(const Entry& entry) const {
  if (!entry.exists()) return NotFound(entry.path);
  RETURN_IF_ERROR(RequireFileOrNothing(entry));
  // A FIFO may have taken the file's place since it was resolved.
  auto file = OpenBeneath(fd(), entry.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file.ok()) return FileFailure("read", entry.path, ErrnoOf(file.status()));
  struct stat info{};
  if (fstat(file->get(), &info) != 0) return FileFailure("read", entry.path, errno);
  RETURN_IF_ERROR(RequireFileOrNothing({.path = entry.path, .mode = info.st_mode}));
  return file;
}

absl::StatusOr<std::string> Tree::ReadForEdit(const Entry& entry) const {
  ASSIGN_OR_RETURN(const UniqueFd file, OpenFile(entry));
  if (entry.size > kMaxEditBytes) return TooLargeToEdit(entry.path, kMaxEditBytes);
  auto bytes = ReadAll(file.get(), kMaxEditBytes);
  if (!bytes.ok()) return FileFailure("read", entry.path, ErrnoOf(bytes.status()));
  return bytes;
}

absl::StatusOr<std::string> Tree::ReadLink(const Entry& entry) const {
  const auto link = OpenBeneath(fd(), entry.path, O_PATH | O_NOFOLLOW);
  auto target = link.ok() ? ReadLinkAt(link->get(), "") : link.status();
  if (!target.ok()) return FileFailure("read the link", entry.path, ErrnoOf(target.status()));
  return target;
}

absl::Status Tree::NotFound(std::string_view path) const {
  const std::vector<std::string> similar = SimilarPaths(fd(), path);
  if (similar.empty()) {
    return Refusal(Shown(path), " does not exist. Use list_files to see what does.");
  }
  return Refusal(Shown(path),
                 " does not exist. Did you mean: ", OneLine(absl::StrJoin(similar, ", "), 600),
                 "?");
}

absl::Status RequireFileOrNothing(const Entry& entry) {
  if (!entry.exists() || S_ISREG(entry.mode)) return absl::OkStatus();
  if (S_ISDIR(entry.mode)) {
    return Refusal(Shown(entry.path), " is a folder. Name a file; list_files shows those in it.");
  }
  return Refusal(Shown(entry.path),
                 " is not a regular file, and the file tools take no pipe, socket or device. Use "
                 "run_command.");
}

}  // namespace transom::runner
