#pragma once

#include <functional>
#include <memory>
#include <thread>

#include <grpcpp/completion_queue.h>

#include "controller/async/condition.h"

namespace transom {

// The one crossing from gRPC to the I/O thread. Its thread polls gRPC's sockets and passes each
// completion over, so all else is touched on the I/O thread only.
class GrpcQueue {
 public:
  using Completion = std::function<void(bool ok)>;

  GrpcQueue(asio::any_io_executor executor, std::unique_ptr<grpc::ServerCompletionQueue> queue);
  ~GrpcQueue();  // After its server has shut down, and AwaitEmpty has returned.

  grpc::ServerCompletionQueue* get() const { return queue_.get(); }

  // For one operation. `completion` runs on the I/O thread, and keeps what it captures until then.
  void* Tag(Completion completion);
  void Forget(void* tag);  // One that gRPC will never complete.

  // Has `begin` start one operation with `tag`. Most end at once, and then their completion runs
  // before this returns, which saves two crossings.
  void Start(const std::function<void(void* tag)>& begin, void* tag);

  Task<void> AwaitEmpty();

 private:
  void Poll();
  void Complete(void* tag, bool ok);

  asio::any_io_executor executor_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  size_t tags_ = 0;
  Condition emptied_;
  std::thread thread_;
};

}  // namespace transom
