#include "controller/rpc/grpc_server.h"

#include <google/protobuf/stubs/common.h>
#include <grpc/support/log.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "absl/synchronization/mutex.h"
#include "common/text.h"
#include "controller/async/offload.h"
#include "controller/rpc/connection_table.h"
#include "controller/rpc/daemon_log.h"
#include "controller/rpc/grpc_call.h"

namespace transom {
namespace {

constexpr int kCallsRequestedAhead = 32;
constexpr size_t kMostBufferedBytes = size_t{1} << 30;

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::optional<ServerTls>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  // A certificate is never required, because a token does as well.
  grpc::SslServerCredentialsOptions options(tls->client_authorities.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->client_authorities;
  options.pem_key_cert_pairs.push_back({.private_key = tls->key, .cert_chain = tls->chain});
  return grpc::SslServerCredentials(options);
}

void SetBounds(const GrpcServer::Options& options, grpc::ServerBuilder& builder) {
  // GrpcCall checks a message's size. When gRPC refuses one, the read fails just as it does at the
  // end of the requests. Either check comes only once all of it is buffered and inflated.
  builder.SetMaxReceiveMessageSize(-1);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMostBufferedBytes));
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // At this limit a client queues its calls, so it lies beyond the quota, which refuses them.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(2 * options.most_calls + 1024));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  if (!options.over_tcp) return;
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 300'000);
}

// gRPC's traces hold headers, tokens among them, and its errors may quote what a peer sent.
void LogForGrpc(gpr_log_func_args* line) {
  if (line->severity != GPR_LOG_SEVERITY_ERROR) return;
  std::string_view message = line->message;
  for (const std::string_view quote : {"raw_bytes", "value", "Bearer"}) {
    message = message.substr(0, message.find(quote));
  }
  JsonFields fields;
  fields.Text("message", Utf8Prefix(message, 500));
  if (message.starts_with("assertion failed")) return LogLastWords("grpc", fields);
  Log(LogLevel::kWarning, "grpc", fields);
}

}  // namespace

struct GrpcServer::State {
  bool over_tcp = false;
  OnCall on_call;
  ConnectionTable connections;
  bool is_shutting_down = false;
  grpc::AsyncGenericService service;
  std::unique_ptr<GrpcQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
};

GrpcServer::GrpcServer(std::unique_ptr<State> state) : state_(std::move(state)) {}
GrpcServer::~GrpcServer() = default;

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const asio::any_io_executor& executor,
                                                              const Options& options,
                                                              OnCall on_call) {
  std::unique_ptr<State> state(new State{
      .over_tcp = options.over_tcp,
      .on_call = std::move(on_call),
      .connections = ConnectionTable(options.most_connections, options.most_peer_connections)});
  // Debian's abseil has this debugging aid on, and it is a good part of what a call costs.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::ServerBuilder builder;
  SetBounds(options, builder);
  builder.RegisterAsyncGenericService(&state->service);
  state->acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      CredentialsFor(options.tls));
  auto queue = builder.AddCompletionQueue();
  state->server = builder.BuildAndStart();
  state->queue = std::make_unique<GrpcQueue>(executor, std::move(queue));
  if (state->server == nullptr) return Error(ErrorCode::kInternal, "gRPC did not start.");
  std::unique_ptr<GrpcServer> server(new GrpcServer(std::move(state)));
  for (int i = 0; i < kCallsRequestedAhead; ++i) server->RequestCall();
  return server;
}

void GrpcServer::RequestCall() {
  GrpcCall::Request(&state_->service, state_->queue.get(), state_->over_tcp,
                    [this](std::shared_ptr<IncomingCall> call) {
                      // In this order, the caller does not wait for the next one's place to be
                      // made.
                      if (call != nullptr) state_->on_call(std::move(call));
                      if (!state_->is_shutting_down) RequestCall();
                    });
}

void GrpcServer::Take(UniqueFd connection) {
  if (state_->is_shutting_down || !state_->connections.Add(connection.get())) return;
  const int on = 1;
  if (state_->over_tcp) setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
  parameters.fd = connection.Release();
  state_->acceptor->HandleNewConnection(&parameters);
}

void GrpcServer::DropStalled(uint16_t port) { state_->connections.DropStalled(port); }

Task<void> GrpcServer::Shutdown() {
  state_->is_shutting_down = true;
  // It waits for every call to be released, which takes the I/O thread.
  const std::function<void()> shut = [this] {
    state_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(50));
  };
  co_await RunOnPool(shut);
  co_await state_->queue->AwaitEmpty();
}

void CaptureLibraryLogs() {
  gpr_set_log_function(LogForGrpc);
#if GOOGLE_PROTOBUF_VERSION < 4022000
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel level, const char* /*file*/,
                                     int /*line*/, const std::string& message) {
    JsonFields fields;
    fields.Text("message", Utf8Prefix(message, 500));
    if (level == google::protobuf::LOGLEVEL_FATAL) return LogLastWords("protobuf", fields);
    Log(LogLevel::kWarning, "protobuf", fields);
  });
#endif
}

}  // namespace transom
