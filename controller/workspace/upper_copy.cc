#include "controller/workspace/upper_copy.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <array>
#include <climits>

#include "common/files.h"
#include "controller/workspace/file_copy.h"

namespace transom {
namespace {

constexpr int kMaxDepth = 256;

constexpr const char* kOverlayAttributes[] = {"trusted.overlay.opaque", "trusted.overlay.redirect",
                                              "user.overlay.opaque"};

// Lends the owner the right to read what a command left at mode 000.
class ReadPermit {
 public:
  ReadPermit(int dir, std::string name, mode_t mode)
      : dir_(dir), name_(std::move(name)), mode_(mode) {
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    lent_ = (mode & needed) != needed && SetMode(mode | needed);
  }
  ReadPermit(const ReadPermit&) = delete;
  ReadPermit& operator=(const ReadPermit&) = delete;
  ~ReadPermit() {
    if (lent_) SetMode(mode_);
  }

 private:
  bool SetMode(mode_t mode) { return fchmodat(dir_, name_.c_str(), mode & ALLPERMS, 0) == 0; }

  int dir_;
  std::string name_;
  mode_t mode_;
  bool lent_ = false;
};

absl::Status CopyOverlayAttributes(int from, int to) {
  for (const char* attribute : kOverlayAttributes) {
    std::array<char, PATH_MAX> value;
    const ssize_t size = fgetxattr(from, attribute, value.data(), value.size());
    if (size < 0 && (errno == ENODATA || errno == ENOTSUP)) continue;
    if (size < 0 || fsetxattr(to, attribute, value.data(), size, 0) != 0) {
      return ErrnoError(errno, Cat("cannot copy ", attribute));
    }
  }
  return absl::OkStatus();
}

absl::Status CopyChildren(int from, int to, int depth);

absl::Status CopyFileOrFolder(int from, int to, const std::string& name, mode_t mode, int depth) {
  const ReadPermit permit(from, name, mode);
  ASSIGN_OR_RETURN(const UniqueFd source, OpenAt(from, name, O_RDONLY | O_NOFOLLOW));
  if (S_ISREG(mode)) {
    ASSIGN_OR_RETURN(const UniqueFd file, OpenAt(to, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    return CopyContent(source.get(), file.get());
  }
  if (mkdirat(to, name.c_str(), 0700) != 0) return ErrnoError(errno, Cat("cannot create ", name));
  ASSIGN_OR_RETURN(const UniqueFd folder, OpenAt(to, name, O_RDONLY | O_DIRECTORY));
  RETURN_IF_ERROR(CopyOverlayAttributes(source.get(), folder.get()));
  return CopyChildren(source.get(), folder.get(), depth + 1);
}

absl::Status CopyChildren(int from, int to, int depth) {
  if (depth > kMaxDepth) {
    return Error(ErrorCode::kChangeTooLarge,
                 Cat("that run nested folders more than ", kMaxDepth,
                     " deep, so it cannot be copied. Apply its diff and start a new run."));
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(from));
  for (const std::string& name : names) {
    struct stat info{};
    if (fstatat(from, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
      return ErrnoError(errno, Cat("cannot examine ", name));
    }
    if (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)) {
      RETURN_IF_ERROR(CopyFileOrFolder(from, to, name, info.st_mode, depth));
    } else if (S_ISLNK(info.st_mode)) {
      ASSIGN_OR_RETURN(const std::string text, ReadLinkAt(from, name));
      if (symlinkat(text.c_str(), to, name.c_str()) != 0) {
        return ErrnoError(errno, Cat("cannot create ", name));
      }
    } else if (mknodat(to, name.c_str(), S_IFCHR, 0) != 0) {
      // A whiteout stays one, and a dropped special file must still hide what it replaced.
      return ErrnoError(errno, Cat("cannot mark ", name, " as deleted"));
    }
    RETURN_IF_ERROR(FinishCopy(to, name, info.st_mode, Nanoseconds(info.st_mtim)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CopyUpperLayer(const std::string& from, const std::string& to) {
  struct stat info{};
  if (stat(from.c_str(), &info) != 0) return ErrnoError(errno, Cat("cannot open ", from));
  const ReadPermit permit(AT_FDCWD, from, info.st_mode);
  ASSIGN_OR_RETURN(const UniqueFd source, OpenAt(AT_FDCWD, from, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const UniqueFd target, OpenAt(AT_FDCWD, to, O_RDONLY | O_DIRECTORY));
  return CopyChildren(source.get(), target.get(), 0);
}

}  // namespace transom
