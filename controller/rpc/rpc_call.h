#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string_view>

#include "common/status.h"
#include "controller/access/client.h"
#include "controller/async/task.h"

namespace google::protobuf {
class MessageLite;
}

namespace transom {

class Daemon;

// One RPC as its handler sees it, on the I/O thread. Each kind of method is a stream both ways
// here. A Read and a Write may be in progress together, but not two of either.
class RpcCall {
 public:
  virtual ~RpcCall() = default;

  // Already authenticated, and of a role that the method takes.
  virtual const Client& client() const = 0;

  // The caller cancelled, its deadline passed, or its token is no longer good.
  virtual std::stop_token stop() const = 0;

  // False at the end of the requests. An error if the call is stopped or over, or the message is
  // malformed, so that half an upload never looks whole.
  virtual Task<absl::StatusOr<bool>> Read(google::protobuf::MessageLite* message) = 0;

  // Waits while the caller is behind. Fails with kCancelled if the call is stopped.
  virtual Task<absl::Status> Write(const google::protobuf::MessageLite* message) = 0;

  // The last message of an answer, which goes out together with the handler's status.
  virtual void Answer(const google::protobuf::MessageLite& message) = 0;
};

// A method that has no row is refused, and so is a role that its row does not name.
struct RpcMethod {
  enum Access { kRunRole, kReviewRole, kEitherRole };

  std::string_view name;  // Such as "/transom.v1.Runs/GetRun".
  Access access;
  Task<absl::Status> (*handle)(Daemon* daemon, std::shared_ptr<RpcCall> call);
  bool starts_work = false;  // Refused while the daemon drains.
};

std::span<const RpcMethod> SandboxMethods();
std::span<const RpcMethod> PolicyMethods();
std::span<const RpcMethod> RunMethods();
std::span<const RpcMethod> ReviewMethods();
std::span<const RpcMethod> ExtractionMethods();

}  // namespace transom
