#include "controller/gateway/http_transport.h"

#include <cstring>

#include "absl/time/clock.h"
#include "common/text.h"
#include "controller/gateway/response_parser.h"
#include "controller/gateway/tunnel.h"

namespace transom {
namespace {

using Kind = TransportError::Kind;

// A NAT may forget an older connection without telling either end, and a request would then hang.
constexpr absl::Duration kKeepConnectionFor = absl::Seconds(30);

// How long to wait for the end of a body that is no longer wanted, to save the connection.
constexpr absl::Duration kDrainTime = absl::Milliseconds(100);

TransportResult Failure(Kind kind, std::string_view detail) {
  return TransportError{kind, std::string(detail)};
}

std::string FormatHead(const HttpRequest& request, std::string_view authority) {
  std::string head =
      Cat(request.method, " ", request.target, " HTTP/1.1\r\nHost: ", authority, "\r\n");
  if (!request.body.empty() || request.method == "POST" || request.method == "PUT") {
    head += Cat("Content-Length: ", request.body.size(), "\r\n");
  }
  for (const auto& [name, value] : request.headers) head += Cat(name, ": ", value, "\r\n");
  if (request.key.empty()) return head + "\r\n";
  return Cat(head, request.before_key, request.key, "\r\n\r\n");
}

}  // namespace

struct HttpTransport::Exchange {
  const HttpRequest* request = nullptr;
  ResponseSink* sink = nullptr;
  std::shared_ptr<Connection> connection;  // Null to open one.
  uint64_t received_bytes = 0;
  bool reusable = false;
};

Task<TransportResult> HttpTransport::Post(const HttpRequest* request, ResponseSink* sink,
                                          std::stop_token stop) {
  Exchange exchange = {request, sink, TakeKeptConnection()};
  const bool reused = exchange.connection != nullptr;
  TransportResult failure = co_await Run(&exchange, stop);
  // The server closed the kept connection as the request left. The sink has seen nothing yet.
  if (reused && failure && failure->kind == Kind::kCut && exchange.received_bytes == 0) {
    exchange.connection = nullptr;
    failure = co_await Run(&exchange, stop);
  }
  if (!failure && exchange.reusable) {
    exchange.connection->ClearDeadline();
    kept_ = std::move(exchange.connection);
    kept_since_ = absl::Now();
  }
  co_return failure;
}

std::shared_ptr<Connection> HttpTransport::TakeKeptConnection() {
  std::shared_ptr<Connection> kept = std::move(kept_);
  const bool fresh = absl::Now() - kept_since_ < kKeepConnectionFor;
  return kept != nullptr && fresh && kept->IsQuiet() ? kept : nullptr;
}

Task<TransportResult> HttpTransport::Run(Exchange* exchange, std::stop_token stop) {
  if (stop.stop_requested()) co_return Failure(Kind::kCancelled, "");
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  const bool must_open = exchange->connection == nullptr;
  if (must_open) exchange->connection = Connection::Create(executor);
  const std::stop_callback cancel(stop, [exchange] { exchange->connection->Cancel(); });

  TransportResult failure;
  if (must_open) failure = co_await Open(exchange->connection.get());
  if (failure) co_return failure;
  exchange->connection->SetDeadline(options_.first_byte_timeout);
  failure = co_await Send(exchange);
  // A server may refuse a request and close before reading it all. Its answer says why.
  if (failure && failure->kind != Kind::kCut) co_return failure;
  co_return co_await Receive(exchange);
}

Task<TransportResult> HttpTransport::Open(Connection* connection) {
  if (proxy_ == nullptr) co_return co_await Reach(connection, &url_);
  TransportResult failure = co_await Reach(connection, &proxy_->url);
  if (!failure) {
    // The proxy has a name to look up and a connection to make.
    connection->SetDeadline(2 * options_.connect_timeout);
    failure = co_await OpenTunnel(connection, proxy_, &url_);
  }
  if (failure) {
    failure->at_proxy = true;
    co_return failure;
  }
  if (!url_.tls) co_return std::nullopt;
  connection->SetDeadline(options_.connect_timeout);
  co_return co_await connection->StartTls(url_.host, &trust_);
}

Task<TransportResult> HttpTransport::Reach(Connection* connection, const BaseUrl* peer) {
  TransportResult failure = co_await connection->Open(peer, &options_);
  if (failure || !peer->tls) co_return failure;
  connection->SetDeadline(options_.connect_timeout);
  co_return co_await connection->StartTls(peer->host, &trust_);
}

Task<TransportResult> HttpTransport::Send(Exchange* exchange) {
  std::string head = FormatHead(*exchange->request, url_.authority);
  TransportResult failure = co_await exchange->connection->Write(head);
  explicit_bzero(head.data(), head.size());
  if (failure) co_return failure;
  co_return co_await exchange->connection->Write(exchange->request->body);
}

Task<TransportResult> HttpTransport::Receive(Exchange* exchange) {
  ResponseParser parser(exchange->sink, /*has_no_body=*/exchange->request->method == "HEAD");
  std::string buffer;
  bool draining = false;
  while (!parser.done()) {
    const size_t before = buffer.size();
    TransportResult failure = co_await exchange->connection->Read(&buffer);
    exchange->received_bytes += buffer.size() - before;
    if (!failure && buffer.size() == before) {
      parser.ConsumeEnd();
      if (!parser.done()) failure = Failure(Kind::kCut, "the gateway closed the connection");
    } else if (exchange->received_bytes > options_.max_body_bytes) {
      failure = Failure(Kind::kTooLarge, FormatBytes(options_.max_body_bytes));
    } else if (!failure) {
      const absl::Status parsed = parser.Consume(buffer);
      if (!parsed.ok()) failure = Failure(Kind::kNotHttp, MessageOf(parsed));
    }
    if (failure) {
      if (parser.sink_satisfied() && failure->kind != Kind::kCancelled) failure.reset();
      co_return failure;
    }
    const bool is_wanted = co_await exchange->sink->Flush();
    if (!is_wanted) co_return Failure(Kind::kCancelled, "");
    if (parser.body_started() && !draining) {
      draining = parser.sink_satisfied();
      exchange->connection->SetDeadline(draining ? kDrainTime : options_.idle_timeout);
    }
  }
  exchange->reusable = parser.keep_alive() && buffer.empty();
  co_return std::nullopt;
}

}  // namespace transom
