#include "controller/rpc/grpc_queue.h"

#include <boost/asio/post.hpp>

namespace transom {

GrpcQueue::GrpcQueue(asio::any_io_executor executor,
                     std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : executor_(std::move(executor)), queue_(std::move(queue)), thread_([this] { Poll(); }) {}

GrpcQueue::~GrpcQueue() {
  queue_->Shutdown();
  thread_.join();
}

void* GrpcQueue::Tag(Completion completion) {
  ++tags_;
  return new Completion(std::move(completion));
}

void GrpcQueue::Forget(void* tag) {
  delete static_cast<Completion*>(tag);
  if (--tags_ == 0) emptied_.NotifyAll();
}

Task<void> GrpcQueue::AwaitEmpty() {
  while (tags_ > 0) co_await emptied_.Wait();
}

void GrpcQueue::Complete(void* tag, bool ok) {
  const auto forget = [this](void* done) { Forget(done); };
  const std::unique_ptr<void, decltype(forget)> owner(tag, forget);
  (*static_cast<Completion*>(tag))(ok);
}

void GrpcQueue::Start(const std::function<void(void* tag)>& begin, void* tag) {
  void* ended = nullptr;
  bool ok = false;
  const auto now = gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (queue_->DoThenAsyncNext([&] { begin(tag); }, &ended, &ok, now) !=
      grpc::CompletionQueue::GOT_EVENT) {
    return;
  }
  if (ended == tag) return Complete(tag, ok);
  asio::post(executor_, [this, ended, ok] { Complete(ended, ok); });
}

void GrpcQueue::Poll() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) asio::post(executor_, [this, tag, ok] { Complete(tag, ok); });
}

}  // namespace transom
