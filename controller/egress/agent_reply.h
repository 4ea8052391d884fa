#pragma once

#include <string>

#include "controller/egress/relay.h"
#include "controller/gateway/api.h"
#include "controller/gateway/endpoint.h"
#include "controller/gateway/reply_reader.h"

// What a confined agent is answered.
namespace transom {

// Streams a gateway's answer to the agent, and reads along to learn what it used. A refusal is held
// back whole, since it may quote a credential.
class AgentReply final : public Relay {
 public:
  // What is pointed to outlives this.
  AgentReply(InsidePeer* peer, const Api& api, const Endpoint* endpoint,
             std::span<const Secret> secrets);

  void OnHead(HttpHead head) override;
  bool OnBody(std::string_view bytes) override;
  // Goes on without an agent that has left, since the usage comes last.
  Task<bool> Flush() override;

  int status() const { return head_.status; }
  bool is_refusal() const { return head_.status != 0 && !head_.succeeded(); }

  struct Outcome {
    LostAttempt spent;
    std::string text;  // For the audit log.
  };
  Outcome Conclude();

  // `sent` is how the exchange went.
  Task<void> End(absl::Status sent);

 private:
  std::string CleanRefusal() const;

  InsidePeer* peer_;
  bool is_anthropic_;
  const Endpoint* endpoint_;
  ReplyReader reader_;
  bool is_reading_ = true;
  int64_t unread_bytes_ = 0;
  HttpHead head_;
  std::string refusal_;
};

// In the error shape of the agent's dialect.
Task<void> RefuseAgent(InsidePeer* peer, bool is_anthropic, const absl::Status& why);

// That one model, or a list of it, which either dialect can read.
Task<void> AnswerWithModel(InsidePeer* peer, const std::string& name, bool as_list);

}  // namespace transom
