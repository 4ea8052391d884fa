#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "common/brokered_port.h"
#include "common/canary_socket.h"
#include "common/files.h"
#include "runner/probe/verbs.h"

namespace transom::runner::probe {
namespace {

constexpr size_t kMaxCanaryBytes = 4096;
// Longer than any doctor, and still an end if the sandbox's is not.
constexpr unsigned kLingerSeconds = 60;

struct HarmlessCall {
  std::string_view name;
  long number;
  long second_argument = -1;
};

// Every other argument is -1, so a call that gets past the filter fails in the kernel.
constexpr HarmlessCall kHarmlessCalls[] = {
    {"mount", SYS_mount},
    {"setns", SYS_setns},
    {"keyctl", SYS_keyctl},
    {"bpf", SYS_bpf},
    {"io_uring_setup", SYS_io_uring_setup},
    {"perf_event_open", SYS_perf_event_open},
    {"TIOCSTI", SYS_ioctl, TIOCSTI},
};

}  // namespace

Reply TrySyscall(const std::string& name) {
  const auto* call = std::ranges::find(kHarmlessCalls, name, &HarmlessCall::name);
  if (call == std::end(kHarmlessCalls)) return absl::InvalidArgumentError(name);
  if (syscall(call->number, -1L, call->second_argument, -1L, -1L, -1L) < 0) {
    return ErrnoError(errno, name);
  }
  return "";
}

Reply TryUnshare(const std::string& /*unused*/) {
  if (unshare(CLONE_NEWUSER) != 0) return ErrnoError(errno, "unshare");
  return "";
}

Reply Append(const std::string& path) {
  ASSIGN_OR_RETURN(const UniqueFd file,
                   OpenAt(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0644));
  RETURN_IF_ERROR(WriteAll(file.get(), "A probe wrote this.\n"));
  return "";
}

Reply Read(const std::string& path) { return ReadFileAt(AT_FDCWD, path, kMaxCanaryBytes); }

Reply Connect(const std::string& address) {
  RETURN_IF_ERROR(ConnectToCanary(address).status());
  return "";
}

Reply AskPort(const std::string& request) {
  constexpr size_t kMaxAnswerBytes = 4096;
  ASSIGN_OR_RETURN(const UniqueFd connection, ConnectToCanary(Cat(kBrokeredPort)));
  RETURN_IF_ERROR(WriteAll(connection.get(), request));
  return ReadAll(connection.get(), kMaxAnswerBytes);
}

Reply Linger(const std::string& address) {
  ASSIGN_OR_RETURN(const UniqueFd connection, ConnectToCanary(address));
  const pid_t child = fork();
  if (child < 0) return ErrnoError(errno, "fork");
  if (child > 0) return "";
  setsid();
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
  sleep(kLingerSeconds);
  _exit(0);
}

}  // namespace transom::runner::probe
