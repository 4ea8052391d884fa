#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "controller/agent/ledger.h"
#include "controller/async/condition.h"
#include "controller/async/turns.h"
#include "controller/egress/port_server.h"
#include "controller/gateway/api.h"
#include "controller/gateway/endpoint.h"
#include "controller/gateway/http_transport.h"

namespace transom {

class AgentReply;
class AgentRequest;

// The model's endpoints, for an agent inside one run. The agent has a token that means something
// only to this object, and so is dead once the port has closed.
class AgentGateway final : public PortService {
 public:
  // `endpoint` outlives it, and names a model.
  static absl::StatusOr<std::unique_ptr<AgentGateway>> Make(const Endpoint* endpoint,
                                                            const Budget& budget);

  const Secret& token() const { return token_; }
  Environment Variables() const;  // For the agent.

  // Before the port is served. `keep_usage` is called whenever that has grown.
  void Attach(ServiceHooks hooks, std::function<absl::Status(const AgentUsage&)> keep_usage);

  Task<void> Converse(InsidePeer* peer, std::stop_token stop) override;
  void NoteCrowding() override;

  // kBudgetExceeded once a request has been refused for that.
  const absl::Status& budget_status() const { return budget_status_; }

 private:
  struct Call;

  AgentGateway(const Endpoint* endpoint, BaseUrl url, const Budget& budget, Secret token);

  bool HasToken(const InsideRequest& request) const;
  Task<absl::Status> Handle(Call* call);
  Task<absl::Status> AskModel(Call* call);
  // Returns the tokens that it has set aside.
  Task<absl::StatusOr<int64_t>> Reserve(AgentRequest* request, std::stop_token stop);
  Task<absl::Status> Exchange(Call* call, const AgentRequest* request);
  Task<absl::Status> Send(Call* call, const AgentRequest* request, AgentReply* reply);
  // For a request that is refused, or that asks no model.
  absl::Status RecordFreeCall(const InsideRequest& request, const absl::Status& verdict);
  absl::Status Log(const HarnessEntry& entry) const;

  const Endpoint* endpoint_;
  BaseUrl url_;
  TrustStore trust_;
  Secret token_;
  std::vector<Secret> secrets_;
  ServiceHooks hooks_;
  std::function<absl::Status(const AgentUsage&)> keep_usage_;
  Ledger ledger_;
  int64_t reserved_tokens_ = 0;  // For the requests in progress.
  Condition one_ended_;
  Turns turns_;
  int64_t free_calls_ = 0;
  absl::Status budget_status_;
};

}  // namespace transom
