#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "controller/egress/port_server.h"
#include "controller/egress/proxy_settings.h"
#include "controller/gateway/http_transport.h"

namespace transom {

// The HTTP proxy of one prepare stage. It follows no redirect: the client that does makes a new
// request, which is judged like any other.
class StageProxy final : public PortService {
 public:
  StageProxy(ProxySettings settings, ServiceHooks hooks)
      : settings_(std::move(settings)), hooks_(std::move(hooks)) {}

  Task<void> Converse(InsidePeer* peer, std::stop_token stop) override;
  void NoteCrowding() override;

  int64_t connections() const { return connections_; }
  uint64_t bytes() const { return bytes_; }
  // The first few that differ, each as a sentence for a person. Not yet safe for a terminal.
  const std::set<std::string>& problems() const { return problems_; }

 private:
  struct Attempt;
  struct Route;

  Task<absl::StatusOr<std::unique_ptr<Route>>> Judge(const Attempt* attempt, std::stop_token stop);
  Task<absl::StatusOr<std::vector<std::string>>> AddressesOf(std::string host,
                                                             std::stop_token stop);
  // Counts and logs an attempt. Returns `verdict`, or why even an allowed one must not go on.
  absl::Status Record(const Attempt& attempt, const absl::Status& verdict, const Route* route);
  bool CountBytes(size_t bytes);
  void NoteProblem(std::string sentence);

  // True if the proxy is now the TLS server of this connection.
  Task<bool> Tunnel(InsidePeer* peer, const Attempt* attempt, Route* route, std::stop_token stop);
  Task<void> Forward(InsidePeer* peer, const Attempt* attempt, Route* route, std::stop_token stop);
  Task<void> ReportFailure(InsidePeer* peer, const Attempt* attempt, TransportError error);

  ProxySettings settings_;
  ServiceHooks hooks_;
  std::map<std::string, std::vector<std::string>> addresses_;
  int64_t connections_ = 0;
  uint64_t bytes_ = 0;
  std::set<std::string> problems_;
};

}  // namespace transom
