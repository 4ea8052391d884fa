#include "runner/launcher.h"

#include <sys/socket.h>

#include <array>
#include <csignal>

#include "common/framing.h"
#include "common/identity.h"
#include "runner/confine/confine.h"
#include "runner/confine/diagnosis.h"
#include "runner/confine/namespaces.h"
#include "runner/confine/network.h"
#include "runner/confine/seccomp.h"
#include "runner/confine/wall_report.h"
#include "runner/export/exporter.h"
#include "runner/process/descriptors.h"
#include "runner/process/supervisor.h"
#include "runner/rename/folder_renames.h"
#include "runner/unpack/unpacker.h"
#include "transom/runner/link.pb.h"

namespace transom::runner {
namespace {

// What every sandbox needs, worked out once.
struct Host {
  HostIdentity identity;
  HostFacts facts;
  absl::StatusOr<SyscallFilter> filter;
  Surroundings surroundings;
};

// Nothing inside keeps the listener, so the port closes when the controller lets go of it.
absl::Status SendWithPort(int link, const Event& event) {
  ASSIGN_OR_RETURN(const UniqueFd listener, ListenOnBrokeredPort());
  return SendPacket(link, EncodeFrame(event), std::array{listener.get()});
}

absl::Status RunPlan(int link, const Host& host) {
  RETURN_IF_ERROR(CloseDescriptorsExcept(link));
  // Root's would belong to the host's user namespace, for which the kernel offers more.
  const bool has_own_network = !host.identity.from_root && EnterOwnNetworkEarly();
  Plan plan;
  RETURN_IF_ERROR(ReceiveFrame(link, plan));
  PrepareFolderRenames(plan, host.identity);
  ASSIGN_OR_RETURN(Gauges gauges, JoinCgroupsAndOpenGauges(plan));
  auto confined = Confine(plan, host.identity, *host.filter, has_own_network);
  if (!confined.ok()) return absl::UnavailableError(Diagnose(confined.status(), host.facts));
  gauges.written_folders = std::move(confined->written_folders);
  if (plan.has_serve()) {
    Event walls;
    walls.set_content(ReportWalls(host.surroundings, confined->landlock_abi));
    RETURN_IF_ERROR(plan.serve().opens_port() ? SendWithPort(link, walls) : SendFrame(link, walls));
  }
  Event ready;
  ready.set_ready(true);
  RETURN_IF_ERROR(SendFrame(link, ready));
  if (plan.has_unpack()) return UnpackArchive(link, plan.unpack());
  return plan.has_serve() ? Supervise(link, plan, std::move(gauges))
                          : ExportChanges(link, plan.export_changes());
}

// The life of pid 1. When it ends, the kernel ends every other process in the sandbox.
[[noreturn]] void BeSandbox(int link, const Host& host) {
  std::signal(SIGCHLD, SIG_DFL);
  const absl::Status status = RunPlan(link, host);
  if (!status.ok()) {
    Event event;
    event.set_failure(std::string(MessageOf(status)));
    SendFrame(link, event).IgnoreError();
  }
  _exit(status.ok() ? 0 : 1);
}

absl::Status Launch(int link, const Host& host) {
  RETURN_IF_ERROR(host.filter.status());
  ASSIGN_OR_RETURN(const SocketPair sockets, MakeSocketPair(SOCK_STREAM));
  ASSIGN_OR_RETURN(const UniqueFd pidfd, ForkIntoNamespaces(host.identity));
  if (!pidfd.valid()) BeSandbox(sockets.far.get(), host);
  const std::array descriptors = {sockets.near.get(), pidfd.get()};
  return SendPacket(link, "launched", descriptors);
}

}  // namespace

void ServeLaunches(int link) {
  // The controller waits on pidfds, so the kernel may reap.
  std::signal(SIGCHLD, SIG_IGN);
  const Host host{.identity = SandboxIdentity(),
                  .facts = ReadHostFacts(),
                  .filter = SyscallFilter::Compile(),
                  .surroundings = ObserveSurroundings()};
  for (auto order = ReceivePacket(link); order.ok(); order = ReceivePacket(link)) {
    const absl::Status launched =
        order->text == kLauncherGreeting ? SendPacket(link, order->text) : Launch(link, host);
    if (!launched.ok()) SendPacket(link, Diagnose(launched, host.facts)).IgnoreError();
  }
}

}  // namespace transom::runner
