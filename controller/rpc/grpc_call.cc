#include "controller/rpc/grpc_call.h"

#include <charconv>

#include <google/protobuf/message_lite.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>

#include "common/text.h"

namespace transom {
namespace {

// Percent-encoding can triple it, and clients refuse trailers of more than 8 KiB.
constexpr size_t kMaxStatusBytes = 2000;
constexpr absl::Duration kStoppedCallPatience = absl::Seconds(1);

absl::StatusOr<grpc::ByteBuffer> ToByteBuffer(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  if (size > kMaxRpcMessageBytes) {
    return Error(ErrorCode::kLimitExceeded,
                 Cat("the answer has ", FormatBytes(size), ", and a message may have ",
                     FormatBytes(kMaxRpcMessageBytes), ". Ask for less at a time."));
  }
  grpc_slice bytes = grpc_slice_malloc(size);
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return grpc::ByteBuffer(&slice, 1);
}

absl::Status ParseByteBuffer(const grpc::ByteBuffer& buffer,
                             google::protobuf::MessageLite& message) {
  if (buffer.Length() > kMaxRpcMessageBytes) {
    return Error(ErrorCode::kLimitExceeded,
                 Cat("the request has ", buffer.Length(), " bytes, and a message may have ",
                     FormatBytes(kMaxRpcMessageBytes), ". Send it in smaller pieces."));
  }
  grpc::Slice slice;
  if ((buffer.TrySingleSlice(&slice).ok() || buffer.DumpToSingleSlice(&slice).ok()) &&
      message.ParseFromArray(slice.begin(), static_cast<int>(slice.size()))) {
    return absl::OkStatus();
  }
  return Error(ErrorCode::kUsage, Cat("the request is not a valid ", message.GetTypeName(),
                                      ". Check its type, and that its strings are UTF-8."));
}

absl::Status TwoAtOnce() {
  return Error(ErrorCode::kInternal, "a handler began a read or a write before its last ended.");
}

}  // namespace

void GrpcCall::Request(grpc::AsyncGenericService* service, GrpcQueue* queue, bool over_tcp,
                       std::function<void(std::shared_ptr<IncomingCall>)> arrived) {
  const auto call = std::make_shared<GrpcCall>(queue, over_tcp);
  void* const closed = queue->Tag([call](bool /*ok*/) { call->OnClosed(); });
  call->context_.AsyncNotifyWhenDone(closed);
  void* const began = queue->Tag([call, closed, arrived = std::move(arrived)](bool ok) {
    if (!ok) call->queue_->Forget(closed);
    arrived(ok ? call : nullptr);
  });
  service->RequestCall(&call->context_, &call->stream_, queue->get(), queue->get(), began);
}

void GrpcCall::Begin(Operation* operation, const std::function<void(void* tag)>& start) {
  operation->pending = true;
  void* const tag = queue_->Tag([self = shared_from_this(), operation](bool ok) {
    *operation = {.pending = false, .ok = ok};
    self->changed_.NotifyAll();
  });
  queue_->Start(start, tag);
}

void GrpcCall::OnClosed() {
  if (!is_over_) Stop(Abandoned());
}

absl::Status GrpcCall::Abandoned() const {
  // A caller that gives up at its deadline does so a little before this side's copy of it.
  if (context_.deadline() <= std::chrono::system_clock::now() + std::chrono::milliseconds(20)) {
    return Error(ErrorCode::kTimedOut, "the call's deadline passed.");
  }
  return Error(ErrorCode::kCancelled, "the call was cancelled, or its connection was lost.");
}

void GrpcCall::Stop(absl::Status reason) {
  if (!stop_reason_.ok()) return;
  stop_reason_ = std::move(reason);
  if (!is_over_) stop_.request_stop();
  changed_.NotifyAll();
}

absl::Status GrpcCall::CheckOpen() const {
  if (!is_over_ && stop_reason_.ok()) return absl::OkStatus();
  return Error(ErrorCode::kCancelled, is_over_ ? "the call is over." : MessageOf(stop_reason_));
}

CallerPapers GrpcCall::papers() const {
  CallerPapers papers{.over_tcp = over_tcp_};
  const auto [first, last] = context_.client_metadata().equal_range("authorization");
  for (auto header = first; header != last; ++header) {
    papers.authorization.emplace_back(header->second.data(), header->second.size());
  }
  if (const auto peer = over_tcp_ ? context_.auth_context() : nullptr) {
    const auto found = peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
    if (!found.empty()) papers.certificate.assign(found[0].data(), found[0].size());
  }
  return papers;
}

uint16_t GrpcCall::peer_port() const {
  if (!over_tcp_) return 0;
  const std::string peer = context_.peer();
  uint16_t port = 0;
  std::from_chars(peer.data() + (peer.rfind(':') + 1), peer.data() + peer.size(), port);
  return port;
}

Task<absl::StatusOr<bool>> GrpcCall::Read(google::protobuf::MessageLite* message) {
  const auto self = shared_from_this();
  CO_RETURN_IF_ERROR(CheckOpen());
  if (requests_ended_) co_return false;
  if (read_.pending) co_return TwoAtOnce();
  Begin(&read_, [this](void* tag) { stream_.Read(&received_, tag); });
  while (read_.pending && CheckOpen().ok()) co_await changed_.Wait();
  CO_RETURN_IF_ERROR(CheckOpen());
  if (!read_.ok) co_return EndOfRequests();
  const absl::Status parsed = ParseByteBuffer(received_, *message);
  received_.Clear();
  if (parsed.ok()) co_return true;
  // The caller must hear of it even if the handler was only copying input in the background.
  Stop(parsed);
  co_return parsed;
}

// A read fails alike at the true end and when the call breaks, of which word may come only later.
// A stream that ends inside a message cannot be told from the true end: gRPC drops the part.
absl::StatusOr<bool> GrpcCall::EndOfRequests() {
  if (grpc_call_failed_before_recv_message(context_.c_call()) != 0 ||
      context_.deadline() <= std::chrono::system_clock::now()) {
    Stop(Abandoned());
    return CheckOpen();
  }
  requests_ended_ = true;
  return false;
}

Task<absl::Status> GrpcCall::Write(const google::protobuf::MessageLite* message) {
  const auto self = shared_from_this();
  CO_RETURN_IF_ERROR(CheckOpen());
  if (write_.pending) co_return TwoAtOnce();
  CO_ASSIGN_OR_RETURN(const grpc::ByteBuffer bytes, ToByteBuffer(*message));
  Begin(&write_, [&](void* tag) { stream_.Write(bytes, tag); });
  while (write_.pending && CheckOpen().ok()) co_await changed_.Wait();
  if (!write_.pending && !write_.ok) Stop(Abandoned());
  co_return CheckOpen();
}

void GrpcCall::Answer(const google::protobuf::MessageLite& message) {
  if (!is_over_) answer_ = ToByteBuffer(message);
}

size_t GrpcCall::answer_bytes() const {
  return answer_ && answer_->ok() ? (*answer_)->Length() : 0;
}

absl::Status GrpcCall::Outcome(absl::Status status) const {
  // Work that was done as the daemon stopped is still acknowledged.
  const bool is_whole = status.ok() && answer_ && CodeOf(stop_reason_) == ErrorCode::kShuttingDown;
  if (!stop_reason_.ok() && !is_whole) return stop_reason_;
  if (status.ok() && answer_) return answer_->status();
  return status;
}

grpc::Status GrpcCall::ToWire(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  context_.AddTrailingMetadata("transom-code", std::string(CodeName(CodeOf(status))));
  if (const int number = ErrnoOf(status); number != 0) {
    context_.AddTrailingMetadata("transom-errno", Cat(number));
  }
  std::string message = ToValidUtf8(Utf8Prefix(MessageOf(status), 2 * kMaxStatusBytes));
  if (message.size() > kMaxStatusBytes) message = Cat(Utf8Prefix(message, kMaxStatusBytes), "...");
  const absl::StatusCode code = WithDefaultCode(ErrorCode::kInternal, status).code();
  return {static_cast<grpc::StatusCode>(code), message};
}

// A caller that does not read can hold up a write, but not one of a call that has been stopped.
Task<void> GrpcCall::AwaitSent(const Operation* operation) {
  while (operation->pending) {
    const absl::Duration patience =
        stop_reason_.ok() || was_cut_off_ ? absl::InfiniteDuration() : kStoppedCallPatience;
    const std::stop_token never;
    const bool changed = co_await changed_.Wait(never, patience);
    if (changed || !operation->pending) continue;
    was_cut_off_ = true;
    context_.TryCancel();
  }
}

Task<absl::Status> GrpcCall::Finish(absl::Status status) {
  const auto self = shared_from_this();
  is_over_ = true;
  changed_.NotifyAll();
  co_await AwaitSent(&write_);
  absl::Status outcome = Outcome(std::move(status));
  if (outcome.ok() && answer_) {
    Begin(&finish_, [this](void* tag) {
      stream_.WriteAndFinish(**answer_, grpc::WriteOptions(), grpc::Status::OK, tag);
    });
  } else {
    Begin(&finish_, [&](void* tag) { stream_.Finish(ToWire(outcome), tag); });
  }
  answer_.reset();
  co_await AwaitSent(&finish_);
  if (outcome.ok() && was_cut_off_) co_return stop_reason_;
  co_return outcome;
}

}  // namespace transom
