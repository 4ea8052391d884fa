#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/gateway/api.h"
#include "controller/gateway/json.h"
#include "controller/policy/policy.h"

namespace transom {

// A confined agent's request to a model. What goes to the gateway is written anew from what was
// checked, so the two cannot read it differently.
class AgentRequest {
 public:
  // Fails with kUsage if `body` is no JSON object, and with kDenied if it names another model or
  // would have the provider reach the web.
  static absl::StatusOr<AgentRequest> Check(const Api& api, std::string_view body,
                                            const ModelPolicy& model);

  // Fields that Transom does not know, and so leaves out: a gateway may take one for a route.
  const std::vector<std::string>& dropped() const { return dropped_; }
  int64_t InputEstimate() const { return input_estimate_; }
  std::optional<int64_t> OutputCap() const;
  std::string LastMessage() const;  // Both ends of a long one.

  void LowerOutputCap(int64_t tokens, bool is_openai);
  std::string Body() const { return wire::Dump(*fields_); }

 private:
  explicit AgentRequest(const Api& api);

  Api api_;
  std::shared_ptr<wire::Json> fields_;
  std::vector<std::string> dropped_;
  int64_t input_estimate_ = 0;
};

}  // namespace transom
