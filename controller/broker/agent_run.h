#pragma once

#include <string>

#include "controller/broker/active_run.h"
#include "controller/gateway/conversation.h"
#include "controller/gateway/endpoint.h"

namespace transom {

struct AgentTask {
  std::string text;
  std::vector<Message> history;
  const Endpoint* endpoint = nullptr;
};

// Lets the model work in a new run, with every call passing the gate.
Task<absl::StatusOr<store::Run>> ConductAgentRun(RunServices services, RunRequest request,
                                                 AgentTask task);

}  // namespace transom
