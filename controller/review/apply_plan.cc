#include "controller/review/apply_plan.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "common/files.h"
#include "common/git_mode.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/workspace/digest.h"

namespace transom {
namespace {

constexpr size_t kMaxConflictsShown = 20;

// One path's versions, with a rename taken as a deletion and an addition.
struct Step {
  store::FileVersion before;
  store::FileVersion after;
  std::string renamed_from;
};

// What stands at a path now.
struct Present {
  mode_t type = 0;  // 0 for nothing.
  store::FileVersion version;
  bool beyond_link = false;

  bool Is(const store::FileVersion& other) const {
    return version.mode() == other.mode() && version.sha256() == other.sha256() &&
           (other.mode() != 0 || type == 0 || type == S_IFDIR);
  }
};

absl::StatusOr<Present> Examine(int root, const std::string& path) {
  const auto found = OpenBeneath(root, path, O_PATH | O_NOFOLLOW);
  const int error = ErrnoOf(found.status());
  if (error == ENOENT || error == ENOTDIR || error == ELOOP) {
    return Present{.beyond_link = error == ELOOP};
  }
  RETURN_IF_ERROR(found.status());
  struct stat info{};
  if (fstat(found->get(), &info) != 0) return ErrnoError(errno, Cat("cannot examine ", path));
  Present present{.type = info.st_mode & S_IFMT};
  present.version.set_mode(GitModeOf(info.st_mode));
  // No stored version is as large as that, so an empty digest is the right answer.
  if (present.version.mode() == 0 || info.st_size > INT_MAX) return present;
  ASSIGN_OR_RETURN(const std::string content, S_ISLNK(info.st_mode)
                                                  ? ReadLinkAt(found->get(), "")
                                                  : ReadFileBeneath(root, path, INT_MAX));
  present.version.set_sha256(Sha256(content));
  return present;
}

class Planner {
 public:
  explicit Planner(int root) : root_(root) {}

  absl::StatusOr<ApplyPlan> Run(const std::map<std::string, Step>& steps) {
    for (const auto& [path, step] : steps) {
      ASSIGN_OR_RETURN(const Present present, Examine(root_, path));
      if (present.beyond_link && step.after.mode() == 0) {
        RETURN_IF_ERROR(CheckLinkIsOurs(path, steps));
      }
      if (present.Is(step.after)) continue;
      if (!present.Is(step.before)) {
        conflicts_.emplace(path, DriftOf(step, present));
        continue;
      }
      if (step.before.mode() != 0) removed_.insert(path);
      if (present.type == S_IFDIR) folders_in_the_way_.push_back(path);
      if (step.after.mode() == 0) continue;
      plan_.writes.push_back({.path = path,
                              .version = step.after,
                              .replaces = step.before.mode() != 0 ? path : step.renamed_from});
    }
    for (const ApplyPlan::Write& write : plan_.writes) RETURN_IF_ERROR(CheckParents(write.path));
    for (const std::string& folder : folders_in_the_way_) {
      RETURN_IF_ERROR(TakeFolder(folder));
      plan_.removals.push_back(folder);
    }
    if (!conflicts_.empty()) return Conflict();
    plan_.removals.insert(plan_.removals.end(), removed_.begin(), removed_.end());
    return std::move(plan_);
  }

 private:
  static const char* DriftOf(const Step& step, const Present& present) {
    if (step.before.mode() == 0) return "was created";
    return present.type == 0 ? "was removed" : "was changed";
  }

  // A file that is still there through the user's own link has not been deleted.
  absl::Status CheckLinkIsOurs(const std::string& path, const std::map<std::string, Step>& steps) {
    for (std::string folder(ParentOf(path)); !folder.empty();
         folder = std::string(ParentOf(folder))) {
      ASSIGN_OR_RETURN(const Present present, Examine(root_, folder));
      if (present.type == S_IFLNK && !steps.contains(folder)) {
        conflicts_.emplace(folder, "is now a link");
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckParents(const std::string& path) {
    for (std::string folder(ParentOf(path)); !folder.empty();
         folder = std::string(ParentOf(folder))) {
      if (!checked_parents_.insert(folder).second) break;
      ASSIGN_OR_RETURN(const Present present, Examine(root_, folder));
      if (present.type != 0 && present.type != S_IFDIR && !removed_.contains(folder)) {
        conflicts_.emplace(folder, "is not a folder");
      }
    }
    return absl::OkStatus();
  }

  // A folder goes as a whole, so it may hold only what the change deletes.
  absl::Status TakeFolder(const std::string& folder) {
    ASSIGN_OR_RETURN(const UniqueFd fd, OpenBeneath(root_, folder, O_RDONLY | O_DIRECTORY));
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(fd.get()));
    for (const std::string& name : names) {
      const std::string path = JoinPath(folder, name);
      if (removed_.erase(path) > 0) continue;
      if (OpenAt(fd.get(), name, O_PATH | O_DIRECTORY | O_NOFOLLOW).ok()) {
        RETURN_IF_ERROR(TakeFolder(path));
      } else {
        conflicts_.emplace(path, "is in a folder that the change replaces with a file");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Conflict() const {
    std::string text = "the workspace has changed since the run began, so nothing was applied:\n";
    size_t shown = 0;
    for (const auto& [path, what] : conflicts_) {
      if (++shown > kMaxConflictsShown) break;
      text += Cat("  ", OneLine(path), " ", what, "\n");
    }
    if (shown > kMaxConflictsShown) {
      text += Cat("  and ", conflicts_.size() - kMaxConflictsShown, " more\n");
    }
    return Error(ErrorCode::kConflict, Cat(text,
                                           "Put those back as they were and apply again, or read "
                                           "`transom diff ID` and merge by hand."));
  }

  int root_;
  ApplyPlan plan_;
  std::set<std::string> removed_;
  std::set<std::string> checked_parents_;
  std::vector<std::string> folders_in_the_way_;
  std::map<std::string, const char*> conflicts_;
};

}  // namespace

absl::StatusOr<ApplyPlan> PlanApply(int root, const store::ChangeSet& change) {
  std::map<std::string, Step> steps;
  for (const store::FileChange& file : change.files()) {
    steps[file.old_path().empty() ? file.path() : file.old_path()].before = file.before();
    steps[file.path()].after = file.after();
    steps[file.path()].renamed_from = file.old_path();
  }
  for (const auto& [path, step] : steps) {
    if (IsPatchablePath(path)) continue;
    return Error(ErrorCode::kStoreError,
                 Cat("the stored change is damaged: it names ", OneLine(path), "."));
  }
  return Planner(root).Run(steps);
}

}  // namespace transom
