#include "controller/cli/terminal.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/status.h"
#include "common/text.h"

namespace transom::cli {

Terminal::Terminal(int fd, const Environment& environment)
    : fd_(fd),
      is_terminal_(isatty(fd) == 1),
      has_colour_(is_terminal_ && Lookup(environment, "NO_COLOR").empty() &&
                  Lookup(environment, "TERM") != "dumb") {}

bool Terminal::IsSameFile(const Terminal& other) const {
  struct stat ours{};
  struct stat theirs{};
  return fstat(fd_, &ours) == 0 && fstat(other.fd_, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

const Terminal& Terminal::Print(std::string_view text, Style style) const {
  constexpr std::array kCodes = {0, 1, 2, 31, 32, 33, 36};
  const std::string safe = TerminalSafe(text);
  const bool styled = has_colour_ && style != Style::kPlain;
  WriteExact(styled ? Cat("\x1b[", kCodes[static_cast<size_t>(style)], "m", safe, "\x1b[0m")
                    : safe);
  return *this;
}

void Terminal::PrintLine(std::string_view text, Style style) const {
  Print(text, style).Print("\n");
}

bool Terminal::WriteExact(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd_, bytes.data(), bytes.size()));
    if (count >= 0) {
      bytes.remove_prefix(count);
      continue;
    }
    if (errno != EAGAIN) return false;
    // Node and others hand their children non-blocking pipes.
    pollfd writable{.fd = fd_, .events = POLLOUT};
    poll(&writable, 1, -1);
  }
  return true;
}

void Terminal::EraseLine() const {
  if (is_terminal_) WriteExact("\r\x1b[K");
}

}  // namespace transom::cli
