#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/status.h"
#include "controller/gateway/conversation.h"
#include "controller/policy/policy.h"

namespace transom {

struct AgentUsage {
  int64_t requests = 0;
  int64_t tool_calls = 0;
  int64_t check_retries = 0;
  TokenUsage tokens;
  bool tokens_estimated = false;  // The gateway reported no usage for some turn.
  std::optional<double> usd;      // Unknown without prices, unless the gateway reports every cost.
};

// What a run has spent, and whether it may spend more. Refusals are kBudgetExceeded and name the
// budget. The time budget is not here: it must also stop a call in progress.
class Ledger {
 public:
  enum class Work { kRun, kExtraction, kConfinedAgent };  // Only for the advice in a refusal.

  Ledger(Budget budget, std::optional<Prices> prices, Work work = Work::kRun);

  const AgentUsage& usage() const { return usage_; }

  // Counts a request of about `input` tokens, and returns the most output that is left for it.
  absl::StatusOr<int64_t> BeginRequest(int64_t input);
  absl::StatusOr<int64_t> OutputLeftAfter(int64_t input) const;

  // `guess` stands in for whichever count the gateway did not report.
  void Charge(TokenUsage reported, const TokenUsage& guess, std::optional<double> reported_usd);

  absl::Status BeginCall();

  // Returns how many more times this call may fail. A success clears the count of every call.
  absl::StatusOr<int64_t> EndCall(const ToolRequest& call, bool failed);

  // Whether the model could try again after `input` tokens of conversation: that takes a call, the
  // request that makes it, and one more to finish.
  bool HasRoomForRetry(int64_t input) const;
  void CountRetry() { ++usage_.check_retries; }

 private:
  absl::Status OverBudget(std::string_view cause, std::string_view key) const;

  Work work_;
  Budget budget_;
  std::optional<Prices> prices_;
  AgentUsage usage_;
  bool cost_is_known_ = true;
  std::map<size_t, int64_t> failures_;  // By a hash of the call.
};

// Fails with kBadPolicy for a dollar budget that has no prices.
absl::Status CheckBudget(const Policy& policy);

}  // namespace transom
