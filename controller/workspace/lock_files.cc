#include "controller/workspace/lock_files.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_join.h"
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

absl::StatusOr<std::string> DigestLockFiles(const Snapshot& snapshot,
                                            const std::vector<std::string>& more) {
  constexpr size_t kMostReadBytes = size_t{64} << 20;
  const auto index = snapshot.Index();
  if (!index) return absl::DataLossError("the snapshot's index is damaged");
  IgnoreRules patterns;
  patterns.Add("", absl::StrJoin(kLockFilePatterns, "\n"));
  patterns.Add("", absl::StrJoin(more, "\n"));
  Digest digest;
  for (const auto& entry : index->entries()) {
    if (S_ISDIR(entry.mode()) || !patterns.MatchesOrParent(entry.path(), false)) continue;
    if (IsInstalledPackage(entry.path())) continue;
    std::string version = Cat(entry.size(), " ", entry.mtime_ns());
    if (entry.size() <= kMostReadBytes) {
      ASSIGN_OR_RETURN(const Snapshot::File file, snapshot.Read(entry.path(), kMostReadBytes));
      version = file.content;
    }
    digest.Add(Sha256(entry.path())).Add(Sha256(version));
  }
  return digest.Finish();
}

}  // namespace transom
