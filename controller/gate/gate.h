#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/status.h"
#include "controller/gateway/conversation.h"
#include "controller/policy/policy.h"
#include "controller/policy/secret.h"
#include "transom/runner/tools.pb.h"

namespace transom {

// A call that passed the gate. It holds validated values, never the model's text.
class ApprovedCall {
 public:
  const runner::ToolCall& call() const { return call_; }

 private:
  friend class Gate;
  explicit ApprovedCall(runner::ToolCall call) : call_(std::move(call)) {}

  runner::ToolCall call_;
};

// Decides whether a model's call may be made. What a call can reach is the sandbox's business.
class Gate {
 public:
  // `workspace` is the absolute path inside the sandbox. Fails with kBadPolicy if the allow-list
  // names an unknown tool.
  static absl::StatusOr<Gate> Create(const Policy& policy, std::string workspace);

  // The tools to offer the model.
  const std::vector<ToolDescription>& tools() const;

  // An error is a denial, and its message tells the model what to change.
  absl::StatusOr<ApprovedCall> Review(const ToolRequest& request) const;

  // A runner's result made fit for the model: valid UTF-8, within the limit, without the key.
  runner::ToolResult CheckResult(const runner::ToolResult& result, const Secret& key) const;

 private:
  struct Rules;
  explicit Gate(std::shared_ptr<const Rules> rules) : rules_(std::move(rules)) {}

  std::shared_ptr<const Rules> rules_;
};

// In the order in which they are offered.
std::vector<std::string> BuiltInToolNames();

// What a person wants to see of a call, approved or not: its path, pattern or command. Valid UTF-8
// of at most 400 bytes, and not yet safe for a terminal.
std::string SummarizeCall(const ToolRequest& request);

}  // namespace transom
