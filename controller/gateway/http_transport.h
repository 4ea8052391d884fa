#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "controller/async/task.h"
#include "controller/gateway/base_url.h"
#include "controller/gateway/connection.h"
#include "controller/gateway/http.h"
#include "controller/gateway/proxy.h"

namespace transom {

// Sends to one origin and keeps a connection for the next request. A redirect is a response like
// any other: following it would send the key to a place that the operator did not name.
class HttpTransport {
 public:
  // `proxy` is null or outlives the transport.
  HttpTransport(BaseUrl url, const Proxy* proxy, TrustStore trust, HttpOptions options)
      : url_(std::move(url)),
        proxy_(proxy),
        trust_(std::move(trust)),
        options_(std::move(options)) {}

  // The target and headers hold no control character.
  Task<TransportResult> Post(const HttpRequest* request, ResponseSink* sink, std::stop_token stop);

  // Only connects, by way of any proxy, and with TLS if the URL has it.
  Task<TransportResult> Open(Connection* connection);

 private:
  struct Exchange;

  std::shared_ptr<Connection> TakeKeptConnection();
  Task<TransportResult> Run(Exchange* exchange, std::stop_token stop);
  Task<TransportResult> Reach(Connection* connection, const BaseUrl* peer);
  Task<TransportResult> Send(Exchange* exchange);
  Task<TransportResult> Receive(Exchange* exchange);

  BaseUrl url_;
  const Proxy* proxy_;
  TrustStore trust_;
  HttpOptions options_;
  std::shared_ptr<Connection> kept_;
  absl::Time kept_since_;
};

}  // namespace transom
