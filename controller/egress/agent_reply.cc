#include "controller/egress/agent_reply.h"

#include <algorithm>

#include "controller/audit/json_fields.h"
#include "controller/gateway/turn_assembler.h"

namespace transom {
namespace {

constexpr size_t kMaxRefusalBytes = size_t{64} << 10;
constexpr std::string_view kHeadersForAgent[] = {"content-type", "request-id",
                                                 "retry-after",  "retry-after-ms",
                                                 "x-request-id", "x-should-retry"};

struct RefusalShape {
  ErrorCode code;
  int status;
  const char* anthropic_type;
  const char* openai_type;
  const char* openai_code;
};
// The last stands for all others.
constexpr RefusalShape kRefusalShapes[] = {
    {ErrorCode::kUsage, 400, "invalid_request_error", "invalid_request_error", "invalid_request"},
    {ErrorCode::kUnauthenticated, 401, "authentication_error", "invalid_request_error",
     "invalid_api_key"},
    // Not 429, which agents try again and again.
    {ErrorCode::kBudgetExceeded, 402, "billing_error", "insufficient_quota", "insufficient_quota"},
    {ErrorCode::kDenied, 403, "permission_error", "invalid_request_error", "permission_denied"},
    {ErrorCode::kKeyRefused, 403, "permission_error", "invalid_request_error", "key_refused"},
    {ErrorCode::kNotFound, 404, "not_found_error", "invalid_request_error", "unknown_url"},
    {ErrorCode::kInputTooLarge, 413, "request_too_large", "invalid_request_error",
     "request_too_large"},
    {ErrorCode::kInternal, 502, "api_error", "server_error", "gateway_error"},
};

std::unique_ptr<ReplyAssembler> AssemblerFor(const Api& api) {
  const auto unshown = [](std::string_view /*text*/) {};
  if (api.name == kAnthropicApi.name) return MakeAnthropicAssembler(unshown);
  return api.name == kResponsesApi.name ? MakeResponsesAssembler(unshown)
                                        : MakeChatAssembler(unshown);
}

Task<void> AnswerInJson(InsidePeer* peer, int status, std::string json) {
  HttpHeaders headers;
  headers["content-type"] = "application/json";
  if (status / 100 == 4) headers["x-should-retry"] = "false";
  co_await peer->Answer(status, std::move(headers), std::move(json));
}

}  // namespace

AgentReply::AgentReply(InsidePeer* peer, const Api& api, const Endpoint* endpoint,
                       std::span<const Secret> secrets)
    : Relay(peer, secrets),
      peer_(peer),
      is_anthropic_(api.name == kAnthropicApi.name),
      endpoint_(endpoint),
      reader_(AssemblerFor(api)) {}

void AgentReply::OnHead(HttpHead head) {
  reader_.OnHead(head);
  std::erase_if(head.headers, [](const auto& header) {
    return std::ranges::count(kHeadersForAgent, header.first) == 0;
  });
  head_ = std::move(head);
  if (!is_refusal()) Relay::OnHead(head_);
}

bool AgentReply::OnBody(std::string_view bytes) {
  if (is_refusal()) return refusal_.append(bytes).size() < kMaxRefusalBytes;
  if (!is_reading_) unread_bytes_ += std::ssize(bytes);
  is_reading_ = is_reading_ && reader_.OnBody(bytes);
  return Relay::OnBody(bytes);
}

Task<bool> AgentReply::Flush() {
  co_await Relay::Flush();
  co_return true;
}

std::string AgentReply::CleanRefusal() const {
  std::string text = RedactText(endpoint_->key, refusal_);
  for (const Secret& other : OtherCredentials(endpoint_->model)) text = RedactText(other, text);
  return text;
}

AgentReply::Outcome AgentReply::Conclude() {
  if (!has_begun()) return {.text = CleanRefusal()};
  const Reply reply = reader_.Finish();
  Outcome outcome{.spent = reader_.Spent()};
  if (const auto* turn = std::get_if<ModelTurn>(&reply)) {
    outcome.spent.usage = turn->usage;
    outcome.text = turn->message.text;
    for (const ToolRequest& call : turn->message.tool_requests) {
      outcome.text += Cat("\n", call.name, " ", call.arguments);
    }
  } else if (unread_bytes_ > 0) {
    // An answer that could not be followed to its end must not be the cheaper for that.
    outcome.spent.usage.output = 0;
    outcome.spent.output_bytes += unread_bytes_;
  }
  return outcome;
}

Task<void> AgentReply::End(absl::Status sent) {
  if (has_begun()) {
    if (sent.ok()) co_await Finish();
    co_return;
  }
  // Those quote a part of the key, which no redaction would know.
  if (status() == 401 || status() == 403) {
    sent = Error(
        ErrorCode::kKeyRefused,
        Cat("The gateway refused the key from ", endpoint_->key_source, " with HTTP ", status(),
            ". Check that key, outside the sandbox, and that it may use this model."));
  } else if (status() / 100 == 3 || refusal_.size() >= kMaxRefusalBytes) {
    sent = Error(ErrorCode::kGatewayError,
                 Cat("The gateway answered HTTP ", status(), ". Check the base URL."));
  }
  if (!sent.ok()) {
    const absl::Status why = Error(CodeOf(sent), endpoint_->key.Redact(MessageOf(sent)));
    co_await RefuseAgent(peer_, is_anthropic_, why);
    co_return;
  }
  for (auto& [name, value] : head_.headers) value = endpoint_->key.Redact(value);
  const std::string body = CleanRefusal();
  co_await peer_->Answer(head_.status, head_.headers, body);
}

Task<void> RefuseAgent(InsidePeer* peer, bool is_anthropic, const absl::Status& why) {
  const RefusalShape& shape = *std::ranges::find(
      std::begin(kRefusalShapes), std::end(kRefusalShapes) - 1, CodeOf(why), &RefusalShape::code);
  const std::string message = Cat("Transom: ", MessageOf(why));
  JsonFields body;
  if (is_anthropic) {
    body.Text("type", "error")
        .Object("error", JsonFields().Text("type", shape.anthropic_type).Text("message", message));
  } else {
    body.Object("error", JsonFields()
                             .Text("message", message)
                             .Text("type", shape.openai_type)
                             .Raw("param", "null")
                             .Text("code", shape.openai_code));
  }
  return AnswerInJson(peer, shape.status, body.Finish());
}

Task<void> AnswerWithModel(InsidePeer* peer, const std::string& name, bool as_list) {
  JsonFields model;
  model.Text("id", name)
      .Text("object", "model")
      .Number("created", 0)
      .Text("owned_by", "transom")
      .Text("type", "model")
      .Text("display_name", name)
      .Text("created_at", "1970-01-01T00:00:00Z");
  if (!as_list) return AnswerInJson(peer, 200, model.Finish());
  return AnswerInJson(peer, 200,
                      JsonFields()
                          .Text("object", "list")
                          .Objects("data", {model})
                          .Flag("has_more", false)
                          .Finish());
}

}  // namespace transom
