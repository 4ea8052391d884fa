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

namespace transom {

// Posts to one origin and keeps a connection for the next request. A redirect is a response like
// any other: following it would send the key to a place that the operator did not name.
class HttpTransport {
 public:
  HttpTransport(BaseUrl url, std::string ca_file, HttpOptions options)
      : url_(std::move(url)), ca_file_(std::move(ca_file)), options_(std::move(options)) {}

  // The target and headers hold no control character.
  Task<TransportResult> Post(const HttpRequest* request, ResponseSink* sink, std::stop_token stop);

 private:
  struct Exchange;

  std::shared_ptr<Connection> TakeKeptConnection();
  Task<TransportResult> Run(Exchange* exchange, std::stop_token stop);
  Task<TransportResult> Send(Exchange* exchange);
  Task<TransportResult> Receive(Exchange* exchange);

  BaseUrl url_;
  std::string ca_file_;
  HttpOptions options_;
  std::shared_ptr<Connection> kept_;
  absl::Time kept_since_;
};

}  // namespace transom
