#include "controller/toolchains/outward_links.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/toolchains/host_paths.h"

namespace transom {
namespace {

constexpr char kAlternatives[] = "/etc/alternatives";
constexpr size_t kMostPackagedPrograms = 20'000;

// A link cannot change unless its folder does. Nothing if that was so lately that another change
// could leave the time as it is.
std::optional<std::string> VersionOfFolder(const std::string& folder) {
  struct stat info{};
  if (stat(folder.c_str(), &info) != 0) return "none";
  if (absl::TimeFromTimespec(info.st_ctim) + absl::Seconds(2) > absl::Now()) return std::nullopt;
  return Cat(info.st_dev, " ", info.st_ino, " ", Nanoseconds(info.st_ctim));
}

std::vector<std::string> ReadOutwardLinks(const std::string& folder,
                                          const std::vector<std::string>& system) {
  std::vector<std::string> links;
  const UniqueFd dir(open(folder.c_str(), O_PATH | O_CLOEXEC));
  for (const FolderEntry& entry : FirstEntries(folder, kMostPackagedPrograms)) {
    if (entry.type != DT_LNK) continue;
    std::string next = AbsolutePath(ReadLinkAt(dir.get(), entry.name).value_or(""), folder);
    if (ParentOf(next) == kAlternatives) {
      next = AbsolutePath(ReadLinkAt(AT_FDCWD, next).value_or(""), kAlternatives);
    }
    const auto holds = [&next](const std::string& part) { return IsWithin(next, part); };
    if (std::ranges::none_of(system, holds)) links.push_back(JoinPath(folder, entry.name));
  }
  return links;
}

}  // namespace

std::vector<std::string> OutwardLinks(const std::string& folder,
                                      const std::vector<std::string>& system) {
  struct Answer {
    std::string version;
    std::vector<std::string> links;
  };
  static std::mutex mutex;
  static std::map<std::string, Answer> answers;

  const auto own = VersionOfFolder(folder);
  const auto alternatives = VersionOfFolder(kAlternatives);
  if (!own || !alternatives) return ReadOutwardLinks(folder, system);
  const std::string version = Cat(*own, " ", *alternatives, " ", absl::StrJoin(system, ":"));
  const std::scoped_lock lock(mutex);
  Answer& answer = answers[folder];
  if (answer.version != version) answer = {version, ReadOutwardLinks(folder, system)};
  return answer.links;
}

}  // namespace transom
