#include "controller/workspace/secret_screen.h"

#include <algorithm>

#include <mutex>
#include "common/files.h"
#include "common/in_parallel.h"
#include "common/paths.h"
#include "controller/workspace/entry_finder.h"
#include "controller/workspace/git_objects.h"
#include "controller/workspace/hide_list.h"

namespace transom {
namespace {

constexpr std::string_view kPackageFolders[] = {"node_modules", "site-packages", "dist-packages"};
constexpr std::string_view kFixtureFolders[] = {
    "test",    "tests",    "__tests__",    "testing", "testdata", "test-data", "test_data",
    "fixture", "fixtures", "__fixtures__", "spec",    "t",        "vendor",    "third_party"};

template <size_t N>
bool IsBeneathAny(std::string_view path, const std::string_view (&names)[N]) {
  const std::vector<std::string_view> folders = SplitPath(ParentOf(path));
  return std::ranges::find_first_of(folders, names) != folders.end();
}

// Tests need the keys that were published with them. One that git lacks may be the user's own.
bool IsPublishedKey(const CopySurvey& survey, const std::string& path, const std::string& content) {
  if (IsBeneathAny(path, kPackageFolders)) return true;
  const GitRepository* repository = RepositoryOf(survey.repositories, path);
  const GitIndexEntry* tracked = TrackedAt(repository, path);
  return tracked != nullptr && IsBeneathAny(JoinPath(repository->prefix, path), kFixtureFolders) &&
         tracked->id == IdOfObject({.content = content}, repository->folder.hash);
}

// Configuration that lies among the working files cannot be cleaned: the diff would start from
// the wrong text.
void AddConfigsWithCredentials(const CopySurvey& survey, SortedPaths& secrets) {
  std::vector<std::string> configs;
  for (const std::string& folder : survey.listing.bare_repositories) {
    for (const char* name : {"config", "FETCH_HEAD", "logs/HEAD"}) {
      const std::string path = JoinPath(folder, name);
      if (TrackedAt(RepositoryOf(survey.repositories, path), path) != nullptr) continue;
      configs.push_back(JoinPath(survey.workspace, path));
    }
  }
  for (const GitRepository& repository : survey.repositories) {
    for (const std::string& file : IncludedFiles(repository.folder)) configs.push_back(file);
  }
  for (const std::string& file : configs) {
    const std::string path = RelativeTo(file, survey.workspace).value_or("");
    if (survey.listing.Find(path) == nullptr || survey.rules.BringsBack(path, false)) continue;
    const std::string text = ReadPlainFile(file);
    const GitSettings settings = ParseGitConfig(text);
    if (WithoutCredentials(settings) != settings || WithoutUrlCredentials(text) != text) {
      secrets.insert(path);
    }
  }
}

// Marks as screened those that the last snapshot cleared, and returns the other small files.
std::vector<SourceListing::Entry*> FilesToScreen(SourceListing& listing) {
  const bool has_same_keys = listing.last->screened_for() == listing.index.screened_for();
  EntryFinder last(listing.last);
  std::vector<SourceListing::Entry*> files;
  for (SourceListing::Entry& entry : *listing.index.mutable_entries()) {
    const SourceListing::Entry* old = has_same_keys ? last.Find(entry.path()) : nullptr;
    if (!S_ISREG(entry.mode()) || entry.size() == 0 || entry.size() > kMaxSecretFileBytes) continue;
    if (old != nullptr && old->screened() && IsUnchanged(*old, entry)) {
      entry.set_screened(true);
    } else {
      files.push_back(&entry);
    }
  }
  return files;
}

}  // namespace

absl::StatusOr<SortedPaths> HideByContent(CopySurvey& survey, int root) {
  SourceListing& listing = survey.listing;
  const std::vector<SourceListing::Entry*> files = FilesToScreen(listing);
  std::mutex mutex;
  SortedPaths secrets;
  InParallel(files.size(), UsefulThreads(), [&](size_t i, size_t /*thread*/) {
    if (survey.stop.stop_requested()) return;
    const std::string& path = files[i]->path();
    const auto content = ReadFileBeneath(root, path, kMaxSecretFileBytes);
    if (!content.ok()) return;  // It has just changed, or the copy will fail and say why.
    const bool has_model_key = survey.rules.HoldsModelKey(*content);
    if (!has_model_key && !IsCredentialFile(NameOf(path), *content)) {
      files[i]->set_screened(true);
    } else if (!survey.rules.BringsBack(path, false) &&
               (has_model_key || !IsPublishedKey(survey, path, *content))) {
      const std::scoped_lock lock(mutex);
      secrets.insert(path);
    }
  });
  if (survey.stop.stop_requested()) return Error(ErrorCode::kCancelled, "stopped");
  AddConfigsWithCredentials(survey, secrets);
  listing.Withhold(secrets);
  listing.hidden.insert(secrets.begin(), secrets.end());
  return secrets;
}

}  // namespace transom
