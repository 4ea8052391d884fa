#include "controller/workspace/installations.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <climits>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "controller/workspace/digest.h"
#include "controller/workspace/family.h"
#include "controller/workspace/path_sets.h"

// An installation's terms are its key, its footing and its roots, with a NUL between each two.
// Their modification time is that of its last use.
namespace transom {
namespace {

// A digest of what a layer of `roots` lies on, and of the rules that ignore it.
absl::StatusOr<std::string> FootingOf(const Snapshot& source, const PathSet& roots) {
  constexpr size_t kMaxRuleBytes = size_t{1} << 20;
  const auto index = source.Index();
  if (!index) return absl::DataLossError("the snapshot's index is damaged");
  const PathSet above = FoldersAbove(roots);
  Digest digest;
  for (const auto& entry : index->entries()) {
    const std::string_view folder = ParentOf(entry.path());
    if (NameOf(entry.path()) == ".gitignore" &&
        (folder.empty() || above.contains(std::string(folder)))) {
      const auto rules = source.Read(entry.path(), kMaxRuleBytes);
      if (rules.ok()) digest.Add(Sha256(rules->content));
    }
    if (!above.contains(entry.path()) && !IsWithinAny(entry.path(), roots)) continue;
    digest.Add(Cat(entry.path().size(), " ", entry.path(), " ", entry.mode(), " "));
    if (!S_ISDIR(entry.mode())) digest.Add(Cat(entry.size(), " ", entry.mtime_ns(), " "));
  }
  return digest.Finish();
}

class LockedFamily {
 public:
  LockedFamily(const std::string& folder, const Snapshot* source)
      : folder_(folder), family_(JoinPath(folder, ParentOf(source->id()))), source_(source) {}

  absl::Status Lock() {
    ASSIGN_OR_RETURN(lock_, LockFolder(family_, LOCK_EX));
    ASSIGN_OR_RETURN(names_, ListFolder(lock_.get()));
    std::erase(names_, "draft");
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Snapshot>> Find(const std::string& key) const {
    for (const std::string& name : names_) {
      const auto text = ReadFileAt(lock_.get(), JoinPath(name, "terms"), INT_MAX);
      if (!text.ok() || !text->starts_with(key)) continue;
      const std::vector<std::string> terms = absl::StrSplit(*text, '\0');
      if (terms.size() < 2) continue;
      ASSIGN_OR_RETURN(const std::string footing,
                       FootingOf(*source_, PathSet(terms.begin() + 2, terms.end())));
      if (footing != terms[1]) continue;
      utimensat(lock_.get(), JoinPath(name, "terms").c_str(), nullptr, 0);
      return OpenWith(name);
    }
    return std::nullopt;
  }

  absl::StatusOr<Snapshot> Add(const NewInstallation& installation) const {
    ASSIGN_OR_RETURN(const std::string footing, FootingOf(*source_, installation.roots));
    std::vector<std::string> terms = {installation.key, footing};
    terms.insert(terms.end(), installation.roots.begin(), installation.roots.end());
    RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, JoinPath(installation.draft, "terms"),
                                absl::StrJoin(terms, absl::string_view("\0", 1))));
    ASSIGN_OR_RETURN(const std::string name, Admit(installation.draft));
    return OpenWith(name);
  }

 private:
  absl::StatusOr<std::string> Admit(const std::string& draft) const {
    std::string name = RandomId();
    if (rename(draft.c_str(), JoinPath(family_, name).c_str()) == 0) return name;
    return ErrnoError(errno, Cat("cannot rename ", draft));
  }

  absl::StatusOr<Snapshot> Open(const std::string& name) const {
    return Snapshot::Open(folder_, JoinPath(ParentOf(source_->id()), name));
  }

  absl::StatusOr<Snapshot> OpenWith(const std::string& installed) const {
    const std::string base(NameOf(source_->id()));
    for (const std::string& name : names_) {
      const std::string member = JoinPath(family_, name);
      if (ReadMemberName(member, "installed") != installed) continue;
      if (ReadMemberName(member, "base") == base) return Open(name);
    }
    const std::string draft = JoinPath(family_, "draft");
    RETURN_IF_ERROR(RemoveTree(AT_FDCWD, draft));
    RETURN_IF_ERROR(MakeFolders(draft, 0700));
    RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, JoinPath(draft, "base"), base));
    RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, JoinPath(draft, "installed"), installed));
    ASSIGN_OR_RETURN(const std::string name, Admit(draft));
    return Open(name);
  }

  std::string folder_;
  std::string family_;
  const Snapshot* source_;
  UniqueFd lock_;
  std::vector<std::string> names_;
};

}  // namespace

absl::StatusOr<std::optional<Snapshot>> FindPrepared(const std::string& folder,
                                                     const Snapshot& source,
                                                     const std::string& key) {
  LockedFamily family(folder, &source);
  RETURN_IF_ERROR(family.Lock());
  return family.Find(key);
}

absl::StatusOr<Snapshot> AddPrepared(const std::string& folder, const Snapshot& source,
                                     const NewInstallation& installation) {
  LockedFamily family(folder, &source);
  RETURN_IF_ERROR(family.Lock());
  return family.Add(installation);
}

std::string LatestInstallation(const std::string& folder, const std::string& id) {
  const auto family = OpenAt(AT_FDCWD, JoinPath(folder, ParentOf(id)), O_RDONLY | O_DIRECTORY);
  if (!family.ok()) return "";
  std::string latest;
  int64_t latest_ns = 0;
  for (const std::string& name : ListFolder(family->get()).value_or(std::vector<std::string>())) {
    struct stat info{};
    if (fstatat(family->get(), JoinPath(name, "terms").c_str(), &info, 0) != 0) continue;
    if (Nanoseconds(info.st_mtim) <= latest_ns) continue;
    latest_ns = Nanoseconds(info.st_mtim);
    latest = JoinPath(ParentOf(id), name);
  }
  return latest;
}

}  // namespace transom
