#include "controller/sandbox/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/files.h"
#include "common/framing.h"
#include "common/spawn.h"

namespace transom {
namespace {

constexpr int kScopePatienceMilliseconds = 5000;
constexpr char kLaunchOrder[] = "launch";

Launcher::Launched LaunchedFrom(Packet& reply) {
  return {.link = std::move(reply.descriptors[0]), .pidfd = std::move(reply.descriptors[1])};
}

}  // namespace

absl::Status SandboxUnavailable(std::string_view cause) {
  return Error(ErrorCode::kSandboxUnavailable,
               Cat("the sandbox could not be built, so nothing ran: ", cause));
}

absl::Status Launcher::Start() {
  if (link_.valid()) return absl::OkStatus();
  if (!cgroups_) {
    const std::optional<ScopeCommand> scope = FindScopeCommand(environment_);
    is_in_scope_ = scope && StartInScope(*scope);
    cgroups_.emplace(is_in_scope_ ? pid_ : getpid());
  }
  return is_in_scope_ ? absl::OkStatus() : Spawn({});
}

bool Launcher::StartInScope(const ScopeCommand& scope) {
  if (!Spawn(scope).ok()) return false;
  pollfd answer{.fd = link_.get(), .events = POLLIN};
  if (SendPacket(link_.get(), kLauncherGreeting).ok() &&
      TEMP_FAILURE_RETRY(poll(&answer, 1, kScopePatienceMilliseconds)) == 1 &&
      ReceivePacket(link_.get()).ok()) {
    return true;
  }
  Stop();
  return false;
}

absl::Status Launcher::Spawn(const ScopeCommand& wrapper) {
  ASSIGN_OR_RETURN(SocketPair sockets, MakeSocketPair(SOCK_SEQPACKET));
  const timeval patience{.tv_sec = 30};
  setsockopt(sockets.near.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  // It inherits nothing: no variable, no descriptor and no terminal.
  ASSIGN_OR_RETURN(const UniqueFd null, OpenAt(AT_FDCWD, "/dev/null", O_RDWR));
  const std::array<int, kLauncherLinkFd + 1> descriptors = {null.get(), null.get(), null.get(),
                                                            sockets.far.get()};
  std::vector<char*> variables;
  for (const std::string& variable : wrapper.variables) {
    variables.push_back(const_cast<char*>(variable.c_str()));
  }
  variables.push_back(nullptr);
  std::vector<std::string> arguments = wrapper.arguments;
  const std::string first = arguments.empty() ? program_ : arguments[0];
  arguments.push_back(arguments.empty() ? "transom-runner" : program_);
  const auto pid = SpawnClean(first, std::move(arguments), variables.data(), descriptors);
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
  unanswered_.clear();
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  // The scope ends with its last process, so another launcher needs a new one.
  if (std::exchange(is_in_scope_, false)) cgroups_.reset();
}

Launcher::Early::Early(Launcher* launcher) : launcher_(launcher) {
  // With more, the link could fill up, and each side would wait for the other.
  constexpr size_t kMostUnanswered = 8;
  if (launcher_->link_.valid() && launcher_->unanswered_.size() < kMostUnanswered &&
      SendPacket(launcher_->link_.get(), kLaunchOrder).ok()) {
    launcher_->unanswered_.push_back(this);
  }
}

std::optional<Launcher::Launched> Launcher::Early::Take() {
  while (std::ranges::count(launcher_->unanswered_, this) > 0) launcher_->ReceiveEarly();
  return std::exchange(launched_, std::nullopt);
}

void Launcher::ReceiveEarly() {
  auto reply = ReceivePacket(link_.get());
  if (!reply.ok()) return Stop();
  if (reply->descriptors.size() == 2) unanswered_.front()->launched_ = LaunchedFrom(*reply);
  unanswered_.pop_front();
}

absl::StatusOr<Launcher::Launched> Launcher::Launch() {
  while (!unanswered_.empty()) ReceiveEarly();
  for (int attempt = 0; attempt < 2; ++attempt) {
    RETURN_IF_ERROR(Start());
    if (SendPacket(link_.get(), kLaunchOrder).ok()) {
      if (auto reply = ReceivePacket(link_.get()); reply.ok()) {
        if (reply->descriptors.size() != 2) return SandboxUnavailable(reply->text);
        return LaunchedFrom(*reply);
      }
    }
    Stop();
  }
  return SandboxUnavailable(
      Cat(program_, " does not answer. Run it by hand to see why, or build and install again."));
}

}  // namespace transom
