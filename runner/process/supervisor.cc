#include "runner/process/supervisor.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <map>

#include "common/framing.h"
#include "runner/process/descriptors.h"
#include "runner/process/worker.h"

namespace transom::runner {
namespace {

class Supervisor {
 public:
  Supervisor(int link, std::string workspace) : link_(link), workspace_(std::move(workspace)) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(const UniqueFd children, WatchChildren());
    while (true) {
      std::vector<pollfd> watched = {{.fd = link_, .events = POLLIN},
                                     {.fd = children.get(), .events = POLLIN}};
      std::vector<uint64_t> ids;
      for (const auto& [id, call] : calls_) {
        watched.push_back({.fd = call.socket.get(), .events = POLLIN});
        ids.push_back(id);
      }
      if (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)) < 0) {
        return ErrnoError(errno, "cannot wait for calls");
      }
      if (watched[1].revents != 0) Reap(children.get());
      for (size_t i = 0; i < ids.size(); ++i) {
        if (watched[i + 2].revents != 0) RETURN_IF_ERROR(Relay(ids[i]));
      }
      if (watched[0].revents == 0) continue;
      Request request;
      if (!ReceiveFrame(link_, request).ok()) return absl::OkStatus();
      RETURN_IF_ERROR(Handle(request));
    }
  }

 private:
  struct Call {
    UniqueFd socket;
    std::string received;  // The start of a frame.
  };

  static void Reap(int children) {
    ClearChildSignals(children);
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
      // A stopped worker would never time its command out. Workers alone share our session.
      if (WIFSTOPPED(status) && getsid(pid) == getpid()) kill(pid, SIGCONT);
    }
  }

  absl::Status Handle(const Request& request) {
    if (request.has_tool() || request.has_execute()) {
      const absl::Status started = Start(request);
      return started.ok() ? started : Fail(request.call_id(), MessageOf(started));
    }
    // One chunk of input at a time is on its way, so this fits. If the call is over, it is dropped.
    if (const auto call = calls_.find(request.call_id()); call != calls_.end()) {
      const std::string frame = EncodeFrame(request);
      send(call->second.socket.get(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    return absl::OkStatus();
  }

  absl::Status Start(const Request& request) {
    ASSIGN_OR_RETURN(SocketPair sockets, MakeSocketPair(SOCK_STREAM));
    const pid_t pid = fork();
    if (pid < 0) return ErrnoError(errno, "cannot start a process");
    if (pid == 0) BeWorker(sockets.far.get(), workspace_, request);
    calls_[request.call_id()] = {.socket = std::move(sockets.near)};
    return absl::OkStatus();
  }

  // Passes on whole frames only, so a worker that dies in the middle of one cannot break the link.
  absl::Status Relay(uint64_t id) {
    Call& call = calls_.at(id);
    std::array<char, kChunkBytes> buffer;
    const ssize_t count = read(call.socket.get(), buffer.data(), buffer.size());
    if (count <= 0) return Fail(id, "the process that ran this call was killed");
    call.received.append(buffer.data(), count);
    while (call.received.size() >= kFrameHeaderBytes) {
      ASSIGN_OR_RETURN(const size_t length,
                       DecodeFrameLength(std::span(call.received).first<kFrameHeaderBytes>()));
      if (call.received.size() < kFrameHeaderBytes + length) break;
      Event event;
      if (!event.ParseFromArray(&call.received[kFrameHeaderBytes], static_cast<int>(length))) {
        return Fail(id, "the process that ran this call sent a broken frame");
      }
      call.received.erase(0, kFrameHeaderBytes + length);
      RETURN_IF_ERROR(SendFrame(link_, event));
      if (event.has_tool_result() || event.has_exit() || event.has_failure()) {
        calls_.erase(id);
        break;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Fail(uint64_t id, std::string_view reason) {
    calls_.erase(id);
    Event event;
    event.set_call_id(id);
    event.set_failure(std::string(reason));
    return SendFrame(link_, event);
  }

  int link_;
  std::string workspace_;
  std::map<uint64_t, Call> calls_;
};

}  // namespace

absl::Status Supervise(int link, const ServeJob& job) {
  for (const std::string& variable : job.environment()) {
    const size_t equals = variable.find('=');
    if (setenv(variable.substr(0, equals).c_str(), variable.substr(equals + 1).c_str(), 1) != 0) {
      return ErrnoError(errno, "cannot set a variable");
    }
  }
  return Supervisor(link, job.workspace()).Run();
}

}  // namespace transom::runner
