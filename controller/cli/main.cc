#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

#include "controller/cli/front.h"

namespace {

transom::Environment ReadEnvironment() {
  transom::Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const size_t equals = variable.find('=');
    if (equals == std::string_view::npos) continue;
    environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return environment;
}

// Otherwise the store could become descriptor 2, and receive our messages.
bool FillStandardDescriptors() {
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  // This process holds the key: no core dump, and no debugger from the same user.
  if (prctl(PR_SET_DUMPABLE, 0) != 0 || !FillStandardDescriptors()) return 125;
  // A closed pipe, a file size limit or a read from the background is an error to handle.
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTIN}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  return transom::cli::Main({argv + 1, argv + argc}, ReadEnvironment());
}
