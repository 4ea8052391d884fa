#include "controller/workspace/lock_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/gitignore/ignore_rules.h"
#include "common/paths.h"
#include "controller/workspace/digest.h"

namespace transom {
namespace {

// Manifests too, since many a project has no lock file.
constexpr const char* kLockFilePatterns[] = {"*.lock",
                                             "*.lockb",
                                             "*.lockfile",
                                             "*-lock.json",
                                             "*.lock.json",
                                             "*-lock.yaml",
                                             "package.json",
                                             "npm-shrinkwrap.json",
                                             "pnpm-workspace.yaml",
                                             "deno.json",
                                             "*requirements*.txt",
                                             "**/requirements/*.txt",
                                             "constraints*.txt",
                                             "pylock*.toml",
                                             "pyproject.toml",
                                             "setup.py",
                                             "setup.cfg",
                                             "Pipfile",
                                             "environment.yml",
                                             "Cargo.toml",
                                             "go.mod",
                                             "go.sum",
                                             "go.work",
                                             "Gemfile",
                                             "composer.json",
                                             "mix.exs",
                                             "pom.xml",
                                             "build.gradle",
                                             "build.gradle.kts",
                                             "libs.versions.toml",
                                             "*.csproj",
                                             "Package.resolved",
                                             "conanfile.*",
                                             "vcpkg.json"};

bool IsInstalledPackage(std::string_view path) {
  return std::ranges::any_of(SplitPath(path), [](std::string_view name) {
    return name == "node_modules" || name == "site-packages" || name == ".git";
  });
}

}  // namespace

absl::StatusOr<std::string> DigestLockFiles(const Snapshot& snapshot, const PreparePolicy& policy) {
  constexpr size_t kMostReadBytes = size_t{64} << 20;
  const auto index = snapshot.Index();
  if (!index) return absl::DataLossError("the snapshot's index is damaged");
  IgnoreRules patterns;
  patterns.Add("", absl::StrJoin(kLockFilePatterns, "\n"));
  patterns.Add("", absl::StrJoin(policy.lock_files, "\n"));
  std::set<std::string, std::less<>> words;
  for (const absl::string_view word :
       absl::StrSplit(policy.command, absl::ByAnyChar(" \t\n;&|<()'\"="))) {
    words.emplace(absl::StripPrefix(word, "./"));
  }
  Digest digest;
  for (const auto& entry : index->entries()) {
    const std::string& path = entry.path();
    if (S_ISDIR(entry.mode())) continue;
    if (!words.contains(path) && !patterns.MatchesOrParent(path, false)) continue;
    if (IsInstalledPackage(path)) continue;
    const auto file = snapshot.ReadThroughLinks(path, kMostReadBytes);
    if (ErrnoOf(file.status()) != EFBIG) RETURN_IF_ERROR(file.status());
    const std::string version =
        file.ok() ? file->content : Cat(entry.size(), " ", entry.mtime_ns());
    digest.Add(Sha256(path)).Add(Sha256(version));
  }
  return digest.Finish();
}

}  // namespace transom
