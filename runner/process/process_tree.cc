#include "runner/process/process_tree.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <map>

#include "absl/strings/numbers.h"
#include "common/files.h"

namespace transom::runner {
namespace {

std::multimap<pid_t, pid_t> ChildrenByParent() {
  std::multimap<pid_t, pid_t> children;
  const auto proc = OpenAt(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
  if (!proc.ok()) return children;
  for (const std::string& name : ListFolder(proc->get()).value_or(std::vector<std::string>())) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(name, &pid)) continue;
    // "pid (name) state parent ...", where the name may hold anything.
    const std::string line = ReadFileAt(proc->get(), name + "/stat", 4096).value_or("");
    const size_t name_end = line.rfind(')');
    if (name_end == std::string::npos || name_end + 4 >= line.size()) continue;
    const size_t start = name_end + 4;
    pid_t parent = 0;
    if (absl::SimpleAtoi(line.substr(start, line.find(' ', start) - start), &parent)) {
      children.emplace(parent, pid);
    }
  }
  return children;
}

}  // namespace

void KillDescendants() {
  // A process may fork between the look and the kill, so go round until no child is left.
  while (true) {
    std::multimap<pid_t, pid_t> children = ChildrenByParent();
    for (std::vector<pid_t> parents = {getpid()}; !parents.empty();) {
      const auto [first, last] = children.equal_range(parents.back());
      parents.pop_back();
      for (auto child = first; child != last; ++child) {
        kill(child->second, SIGKILL);
        parents.push_back(child->second);
      }
      children.erase(first, last);
    }
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
    }
    if (reaped < 0) return;
    usleep(1000);
  }
}

}  // namespace transom::runner
