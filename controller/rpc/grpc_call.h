#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <grpcpp/generic/async_generic_service.h>

#include "controller/rpc/grpc_queue.h"
#include "controller/rpc/incoming_call.h"

namespace transom {

// One stream of byte buffers. Each operation's tag holds a reference, so this outlives them all.
class GrpcCall final : public IncomingCall, public std::enable_shared_from_this<GrpcCall> {
 public:
  // `arrived` gets the service's next call, or null when its server shuts down.
  static void Request(grpc::AsyncGenericService* service, GrpcQueue* queue, bool over_tcp,
                      std::function<void(std::shared_ptr<IncomingCall>)> arrived);

  GrpcCall(GrpcQueue* queue, bool over_tcp) : queue_(queue), over_tcp_(over_tcp) {}

  const Client& client() const override { return client_; }
  std::stop_token stop() const override { return stop_.get_token(); }
  Task<absl::StatusOr<bool>> Read(google::protobuf::MessageLite* message) override;
  Task<absl::Status> Write(const google::protobuf::MessageLite* message) override;
  void Answer(const google::protobuf::MessageLite& message) override;

  const std::string& method() const override { return context_.method(); }
  CallerPapers papers() const override;
  uint16_t peer_port() const override;
  size_t answer_bytes() const override;
  void Admit(Client client) override { client_ = std::move(client); }
  void Stop(absl::Status reason) override;
  Task<absl::Status> Finish(absl::Status status) override;

 private:
  struct Operation {
    bool pending = false;
    bool ok = false;
  };

  void Begin(Operation* operation, const std::function<void(void* tag)>& start);
  void OnClosed();
  absl::Status Abandoned() const;
  absl::Status CheckOpen() const;
  absl::StatusOr<bool> EndOfRequests();
  absl::Status Outcome(absl::Status status) const;
  grpc::Status ToWire(const absl::Status& status);
  Task<void> AwaitSent(const Operation* operation);

  GrpcQueue* queue_;
  bool over_tcp_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Client client_;
  std::stop_source stop_;
  absl::Status stop_reason_;
  Condition changed_;
  Operation read_;
  Operation write_;
  Operation finish_;
  grpc::ByteBuffer received_;
  std::optional<absl::StatusOr<grpc::ByteBuffer>> answer_;
  bool requests_ended_ = false;
  bool is_over_ = false;
  bool was_cut_off_ = false;
};

}  // namespace transom
