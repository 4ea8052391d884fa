#include "controller/sandbox/launcher.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "common/framing.h"

namespace transom {

absl::Status SandboxUnavailable(std::string_view cause) {
  return Error(ErrorCode::kSandboxUnavailable,
               Cat("the sandbox could not be built, so nothing ran: ", cause));
}

absl::Status Launcher::Start() {
  if (link_.valid()) return absl::OkStatus();
  ASSIGN_OR_RETURN(SocketPair sockets, MakeSocketPair(SOCK_SEQPACKET));
  const timeval patience{.tv_sec = 30};
  setsockopt(sockets.near.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  // It inherits nothing: no variable, no descriptor, no terminal and no signal setting.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets.far.get(), kLauncherLinkFd);
  for (int fd = 0; fd < 3; ++fd)
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, kLauncherLinkFd + 1);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::string name = "transom-runner";
  const std::array<char*, 2> argv = {name.data(), nullptr};
  const std::array<char*, 1> no_variables = {nullptr};
  const int error =
      posix_spawn(&pid_, program_.c_str(), &actions, &attributes, argv.data(), no_variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return SandboxUnavailable(Cat("cannot start ", program_, ": ", std::strerror(error),
                                  ". Install transom-runner in the same folder as transom."));
  }
  link_ = std::move(sockets.near);
  return absl::OkStatus();
}

void Launcher::Stop() {
  if (!link_.valid()) return;
  link_.Reset();
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

absl::StatusOr<Launcher::Launched> Launcher::Launch() {
  for (int attempt = 0; attempt < 2; ++attempt) {
    RETURN_IF_ERROR(Start());
    if (SendPacket(link_.get(), "launch").ok()) {
      if (auto reply = ReceivePacket(link_.get()); reply.ok()) {
        if (reply->descriptors.size() != 2) return SandboxUnavailable(reply->text);
        return Launched{.link = std::move(reply->descriptors[0]),
                        .pidfd = std::move(reply->descriptors[1])};
      }
    }
    Stop();
  }
  return SandboxUnavailable(
      Cat(program_, " does not answer. Run it by hand to see why, or build and install again."));
}

}  // namespace transom
