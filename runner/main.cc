#include <sys/stat.h>

#include <cstdio>

#include "common/framing.h"
#include "runner/launcher.h"

int main(int argc, char** /*argv*/) {
  struct stat link{};
  if (argc != 1 || fstat(transom::kLauncherLinkFd, &link) != 0 || !S_ISSOCK(link.st_mode)) {
    std::fputs("transom-runner is started by transom. See `transom --help`.\n", stderr);
    return 2;
  }
  if (chdir("/") != 0) return 1;
  transom::runner::ServeLaunches(transom::kLauncherLinkFd);
  return 0;
}
