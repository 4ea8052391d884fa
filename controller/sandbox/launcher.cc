#include "controller/sandbox/launcher.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/files.h"
#include "common/framing.h"
#include "common/spawn.h"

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

  // It inherits nothing: no variable, no descriptor and no terminal.
  ASSIGN_OR_RETURN(const UniqueFd null, OpenAt(AT_FDCWD, "/dev/null", O_RDWR));
  const std::array<int, kLauncherLinkFd + 1> descriptors = {null.get(), null.get(), null.get(),
                                                            sockets.far.get()};
  const std::array<char*, 1> no_variables = {nullptr};
  const auto pid = SpawnClean(program_, {"transom-runner"}, no_variables.data(), descriptors);
  if (!pid.ok()) {
    return SandboxUnavailable(
        Cat(MessageOf(pid.status()), ". Install transom-runner in the same folder as transom."));
  }
  pid_ = *pid;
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
