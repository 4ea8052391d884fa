#include "controller/egress/agent_gateway.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <array>
#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/brokered_port.h"
#include "common/text.h"
#include "controller/egress/agent_reply.h"
#include "controller/egress/agent_request.h"
#include "controller/gateway/diagnosis.h"
#include "controller/gateway/model_request.h"

namespace transom {
namespace {

constexpr size_t kMaxAgentBodyBytes = size_t{32} << 20;
constexpr size_t kRequestsAtOnce = 8;  // Each holds its body.
// No budget counts these, and each takes a record in the audit log.
constexpr int64_t kMostFreeCalls = 2000;
// What an answer is taken to need when nothing caps it.
constexpr int64_t kLongestAnswerTokens = 128'000;
// Servers refuse a cap above their model's own, so an agent that set none gets only one this low.
constexpr int64_t kHighestSafeCap = 16'384;
constexpr std::string_view kCountingPath = "/v1/messages/count_tokens";

// A header may also hold a title or a type, which a model's own text must be free to contain.
bool CouldBeAKey(std::string_view value) {
  constexpr size_t kShortestKey = 12;
  return value.size() >= kShortestKey && value.find_first_of("0123456789") != std::string::npos;
}

std::string_view PathOf(const InsideRequest& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

std::optional<Api> ApiAt(std::string_view path) {
  for (const Api& api : kApis) {
    if (path == Cat("/v1", api.path)) return api;
  }
  return std::nullopt;
}

bool SpeaksAnthropic(const InsideRequest& request) {
  if (const std::optional<Api> api = ApiAt(PathOf(request))) return api->name == kAnthropicApi.name;
  return !request.Header("anthropic-version").empty() || !request.Header("x-api-key").empty();
}

}  // namespace

struct AgentGateway::Call {
  InsidePeer* peer = nullptr;
  HttpTransport* transport = nullptr;
  std::stop_token stop;
  Api api;
  int64_t most_output = 0;
  bool was_cut = false;  // After the request had gone out.
};

absl::StatusOr<std::unique_ptr<AgentGateway>> AgentGateway::Make(const Endpoint* endpoint,
                                                                 const Budget& budget) {
  ASSIGN_OR_RETURN(BaseUrl url, ParseBaseUrl(endpoint->model.base_url));
  std::array<unsigned char, 24> random{};
  if (RAND_bytes(random.data(), random.size()) != 1) {
    return absl::InternalError("there are no random bytes for the run's token");
  }
  const absl::string_view bytes(reinterpret_cast<const char*>(random.data()), random.size());
  Secret token(Cat("transom-run-", absl::BytesToHexString(bytes)));
  return std::unique_ptr<AgentGateway>(
      new AgentGateway(endpoint, std::move(url), budget, std::move(token)));
}

AgentGateway::AgentGateway(const Endpoint* endpoint, BaseUrl url, const Budget& budget,
                           Secret token)
    : endpoint_(endpoint),
      url_(std::move(url)),
      trust_{endpoint->trust.file, endpoint->trust.folders, std::make_shared<LoadedTrust>()},
      token_(std::move(token)),
      ledger_(budget, endpoint->model.usd_per_million, Ledger::Work::kConfinedAgent),
      turns_(kRequestsAtOnce) {
  secrets_.emplace_back(endpoint->key.Reveal());
  for (Secret& other : OtherCredentials(endpoint->model)) {
    if (CouldBeAKey(other.Reveal())) secrets_.push_back(std::move(other));
  }
}

void AgentGateway::Attach(ServiceHooks hooks,
                          std::function<absl::Status(const AgentUsage&)> keep_usage) {
  hooks_ = std::move(hooks);
  keep_usage_ = std::move(keep_usage);
}

Environment AgentGateway::Variables() const {
  const std::string origin = Cat("http://127.0.0.1:", kBrokeredPort);
  const std::string token(token_.Reveal());
  Environment variables = {{"TRANSOM_MODEL", endpoint_->model.name}};
  // Any other gateway may speak every dialect.
  if (!url_.IsAnthropic() || endpoint_->model.api != kAnthropicApi.name) {
    variables.insert({{"OPENAI_BASE_URL", origin + "/v1"},
                      {"OPENAI_API_BASE", origin + "/v1"},
                      {"OPENAI_API_KEY", token}});
  }
  if (!url_.IsOpenAi()) {
    variables.insert({{"ANTHROPIC_BASE_URL", origin},
                      {"ANTHROPIC_API_BASE", origin},
                      {"ANTHROPIC_API_KEY", token}});
  }
  return variables;
}

bool AgentGateway::HasToken(const InsideRequest& request) const {
  const std::string_view own = token_.Reveal();
  const auto is_own = [own](absl::string_view offered) {
    return offered.size() == own.size() &&
           CRYPTO_memcmp(offered.data(), own.data(), own.size()) == 0;
  };
  return is_own(ToAbsl(request.Header("x-api-key"))) ||
         is_own(absl::StripPrefix(ToAbsl(request.Header("authorization")), "Bearer "));
}

absl::Status AgentGateway::Log(const HarnessEntry& entry) const {
  absl::Status logged = hooks_.log(entry);
  if (!logged.ok()) hooks_.fail(logged);
  return logged;
}

absl::Status AgentGateway::RecordFreeCall(const InsideRequest& request,
                                          const absl::Status& verdict) {
  HarnessEntry entry{.event = "agent_call"};
  entry.facts.Text("decision", verdict.ok() ? "allowed" : "denied")
      .TextOrNull("error", verdict.ok() ? "" : CodeName(CodeOf(verdict)));
  entry.texts = {{"method", std::string(Utf8Prefix(request.method, 20))},
                 {"path", std::string(Utf8Prefix(PathOf(request), 300))},
                 {"reason", std::string(MessageOf(verdict))}};
  RETURN_IF_ERROR(Log(entry));
  if (++free_calls_ <= kMostFreeCalls) return absl::OkStatus();
  absl::Status spent =
      Error(ErrorCode::kLimitExceeded, Cat("the agent made more than ", kMostFreeCalls,
                                           " requests that were refused or asked no model. ",
                                           "`transom audit last` shows them."));
  hooks_.fail(spent);
  return spent;
}

void AgentGateway::NoteCrowding() {
  const absl::Status why = Error(ErrorCode::kOverloaded, "Too many connections were open at once.");
  RecordFreeCall(InsideRequest(), why).IgnoreError();
}

Task<absl::StatusOr<int64_t>> AgentGateway::Reserve(AgentRequest* request, std::stop_token stop) {
  const int64_t input = request->InputEstimate();
  const std::optional<int64_t> policy_cap = endpoint_->model.max_output_tokens;
  const int64_t wanted =
      std::min(request->OutputCap().value_or(kLongestAnswerTokens), policy_cap.value_or(INT64_MAX));
  // Requests go side by side only while the budget has room for all of them at their longest.
  while (reserved_tokens_ > 0 &&
         ledger_.OutputLeftAfter(input).value_or(0) - reserved_tokens_ < wanted) {
    const bool woken = co_await one_ended_.Wait(stop);
    if (!woken) co_return Error(ErrorCode::kCancelled, "The run has ended.");
  }
  const absl::StatusOr<int64_t> left = ledger_.BeginRequest(input);
  budget_status_.Update(left.status());
  CO_RETURN_IF_ERROR(left.status());
  const int64_t cap = std::min(wanted, *left);
  if (request->OutputCap() || cap == policy_cap || cap <= kHighestSafeCap) {
    request->LowerOutputCap(cap, url_.IsOpenAi());
  }
  reserved_tokens_ += input + cap;
  co_return input + cap;
}

Task<absl::Status> AgentGateway::Send(Call* call, const AgentRequest* request, AgentReply* reply) {
  const InsideRequest& asked = call->peer->request();
  HttpRequest http = AddressModelRequest(*endpoint_, url_, call->api);
  for (const char* name : {"anthropic-beta", "openai-beta"}) {
    if (!asked.Header(name).empty()) http.headers.emplace(name, asked.Header(name));
  }
  http.body = request->Body();
  const TransportResult failure = co_await call->transport->Post(&http, reply, call->stop);
  if (!failure || reply->is_refusal()) co_return absl::OkStatus();
  using Kind = TransportError::Kind;
  if (failure->kind == Kind::kCancelled)
    co_return Error(ErrorCode::kCancelled, "The run has ended.");
  call->was_cut =
      reply->has_begun() || failure->kind == Kind::kSilent || failure->kind == Kind::kCut;
  co_return Diagnose(*failure, url_, *endpoint_).ToStatus();
}

Task<absl::Status> AgentGateway::Exchange(Call* call, const AgentRequest* request) {
  const int64_t number = ledger_.usage().requests;
  HarnessEntry asked{.event = "request"};
  asked.facts.Number("request", number).Text("api", call->api.name);
  asked.texts = {{"last_message", request->LastMessage()},
                 {"dropped_fields", absl::StrJoin(request->dropped(), " ")}};
  CO_RETURN_IF_ERROR(Log(asked));
  AgentReply reply(call->peer, call->api, endpoint_, secrets_);
  const absl::Status sent = co_await Send(call, request, &reply);

  // Before the agent has the end of its answer, and so before its next request.
  const AgentUsage before = ledger_.usage();
  AgentReply::Outcome outcome = reply.Conclude();
  if (reply.has_begun() || call->was_cut || CodeOf(sent) == ErrorCode::kCancelled) {
    TokenUsage guess{.input = request->InputEstimate(),
                     .output = (outcome.spent.output_bytes + 3) / 4};
    // An agent can bring that about by not reading, so it must gain nothing by it.
    if (call->was_cut && reply.has_begun()) {
      outcome.spent.usage.output = 0;
      guess.output = call->most_output;
    }
    ledger_.Charge(outcome.spent.usage, guess, outcome.spent.usd);
  }
  HarnessEntry answered{.event = "reply"};
  answered.facts.Number("request", number)
      .TextOrNull("error", sent.ok() ? "" : CodeName(CodeOf(sent)))
      .Number("http_status", reply.status())
      .Number("input_tokens", ledger_.usage().tokens.input - before.tokens.input)
      .Number("output_tokens", ledger_.usage().tokens.output - before.tokens.output);
  answered.texts = {{"text", sent.ok() ? outcome.text : std::string(MessageOf(sent))}};
  CO_RETURN_IF_ERROR(Log(answered));
  if (absl::Status kept = keep_usage_(ledger_.usage()); !kept.ok()) {
    hooks_.fail(kept);
    co_return kept;
  }
  co_await reply.End(sent);
  co_return absl::OkStatus();
}

Task<absl::Status> AgentGateway::AskModel(Call* call) {
  const bool has_turn = co_await turns_.Take(call->stop);
  if (!has_turn) co_return Error(ErrorCode::kCancelled, "The run has ended.");
  const absl::Cleanup give_back = [this] { turns_.Give(); };
  const bool has_body = co_await call->peer->ReadBody(kMaxAgentBodyBytes);
  if (!has_body) {
    co_return Error(ErrorCode::kInputTooLarge,
                    Cat("The body is malformed, or over ", FormatBytes(kMaxAgentBodyBytes), "."));
  }
  InsideRequest& asked = call->peer->request();
  CO_ASSIGN_OR_RETURN(
      AgentRequest request,
      AgentRequest::Check(call->api, std::exchange(asked.body, {}), endpoint_->model));
  if (PathOf(asked) == kCountingPath) {
    CO_RETURN_IF_ERROR(RecordFreeCall(asked, absl::OkStatus()));
    call->api.path = kCountingPath.substr(sizeof "/v1" - 1);
    AgentReply reply(call->peer, call->api, endpoint_, secrets_);
    const absl::Status sent = co_await Send(call, &request, &reply);
    co_await reply.End(sent);
    co_return absl::OkStatus();
  }
  CO_ASSIGN_OR_RETURN(const int64_t reserved, co_await Reserve(&request, call->stop));
  call->most_output = reserved - request.InputEstimate();
  absl::Status exchanged = co_await Exchange(call, &request);
  reserved_tokens_ -= reserved;
  one_ended_.NotifyAll();
  co_return exchanged;
}

Task<absl::Status> AgentGateway::Handle(Call* call) {
  const InsideRequest& request = call->peer->request();
  if (!HasToken(request)) {
    co_return Error(
        ErrorCode::kUnauthenticated,
        "That key is not this run's token. Use the one in OPENAI_API_KEY or ANTHROPIC_API_KEY.");
  }
  const std::string_view path = PathOf(request);
  const bool is_list = path == "/v1/models";
  const std::string plain_path = absl::StrReplaceAll(ToAbsl(path), {{"%2F", "/"}, {"%3A", ":"}});
  if (request.method == "GET" &&
      (is_list || plain_path == Cat("/v1/models/", endpoint_->model.name))) {
    CO_RETURN_IF_ERROR(RecordFreeCall(request, absl::OkStatus()));
    co_await AnswerWithModel(call->peer, endpoint_->model.name, is_list);
    co_return absl::OkStatus();
  }
  const std::optional<Api> api = path == kCountingPath ? kAnthropicApi : ApiAt(path);
  if (request.method != "POST" || !api) {
    co_return Error(ErrorCode::kNotFound,
                    "This run may only GET its model from /v1/models, and POST to "
                    "/v1/chat/completions, /v1/responses and /v1/messages.");
  }
  call->api = *api;
  co_return co_await AskModel(call);
}

Task<void> AgentGateway::Converse(InsidePeer* peer, std::stop_token stop) {
  HttpTransport transport(url_, endpoint_->proxy ? &*endpoint_->proxy : nullptr, trust_,
                          HttpOptions());
  while (true) {
    const InsidePeer::Arrival arrival = co_await peer->ReadHead();
    if (arrival == InsidePeer::Arrival::kEnd || stop.stop_requested()) co_return;
    Call call{.peer = peer, .transport = &transport, .stop = stop};
    absl::Status refusal = Error(ErrorCode::kUsage, "The request is not HTTP/1.1.");
    if (arrival == InsidePeer::Arrival::kRequest) refusal = co_await Handle(&call);
    if (refusal.ok()) continue;
    RecordFreeCall(peer->request(), refusal).IgnoreError();
    co_await RefuseAgent(peer, SpeaksAnthropic(peer->request()), refusal);
  }
}

}  // namespace transom
