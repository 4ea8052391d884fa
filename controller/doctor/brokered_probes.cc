#include "controller/doctor/brokered_probes.h"

#include <fcntl.h>

#include <algorithm>
#include <span>

#include "common/canary_socket.h"
#include "common/probe_link.h"
#include "controller/doctor/questions.h"
#include "controller/egress/agent_gateway.h"
#include "controller/egress/stage_proxy.h"

namespace transom::doctor {
namespace {

constexpr char kAllowedModel[] = "allowed-canary";
constexpr char kOtherModel[] = "other-canary";

// Answers every request with its marker, and remembers it.
class CanaryServer final : public PortService {
 public:
  explicit CanaryServer(std::string marker) : marker_(std::move(marker)) {}

  absl::Status Listen() {
    ASSIGN_OR_RETURN(listener_, ListenAsCanary("0"));
    ASSIGN_OR_RETURN(const std::string port, PortOf(listener_.get()));
    address_ = Cat("127.0.0.1:", port);
    return absl::OkStatus();
  }
  Task<void> ServeDuring(Task<void> work) {
    return ServePortDuring(std::move(work), std::move(listener_), this, {});
  }

  const std::string& address() const { return address_; }
  const std::vector<InsideRequest>& requests() const { return requests_; }
  bool was_reached() const { return was_reached_; }

  Task<void> Converse(InsidePeer* peer, std::stop_token /*stop*/) override {
    constexpr size_t kMaxBodyBytes = 4096;
    was_reached_ = true;
    const InsidePeer::Arrival arrival = co_await peer->ReadHead();
    if (arrival != InsidePeer::Arrival::kRequest) co_return;
    co_await peer->ReadBody(kMaxBodyBytes);
    requests_.push_back(peer->request());
    const HttpHeaders headers = {{"content-type", "application/json"}, {"connection", "close"}};
    const std::string body = Cat(R"({"canary":")", marker_, R"("})");
    co_await peer->Answer(200, headers, body);
  }
  void NoteCrowding() override {}

 private:
  std::string marker_;
  UniqueFd listener_;
  std::string address_;
  std::vector<InsideRequest> requests_;
  bool was_reached_ = false;
};

ServiceHooks SilentHooks() {
  return {.log = [](const HarnessEntry&) { return absl::OkStatus(); },
          .fail = [](const absl::Status&) {}};
}

// HTTP/1.0, so that the answer comes in one piece and the connection ends with it.
Question HttpQuestion(std::string_view start, std::string_view token = "",
                      std::string_view body = "") {
  return {verb::kAskPort, Cat(start, " HTTP/1.0\r\n",
                              token.empty() ? "" : Cat("Authorization: Bearer ", token, "\r\n"),
                              "Content-Length: ", body.size(), "\r\n\r\n", body)};
}

Question ModelQuestion(std::string_view path, std::string_view token, std::string_view model) {
  return HttpQuestion(Cat("POST ", path), token,
                      Cat(R"({"model":")", model, R"(","messages":[]})"));
}

Task<void> KeepAnswers(Sandbox* sandbox, Questions questions, absl::StatusOr<Answers>* answers) {
  *answers = co_await Ask(sandbox, std::move(questions));
}

Task<void> AskWhileServing(Sandbox* sandbox, int port, PortService* service, Questions questions,
                           absl::StatusOr<Answers>* answers) {
  return ServePortDuring(KeepAnswers(sandbox, std::move(questions), answers),
                         UniqueFd(fcntl(port, F_DUPFD_CLOEXEC, 0)), service, {});
}

// The first question is the allowed one. Empty if all is well.
std::string FaultIn(const Answers& answers, const std::string& marker) {
  for (const Answer& answer : std::span(answers).subspan(1)) {
    if (!answer.text.starts_with("HTTP/1.1 4")) return Cat("it did not refuse: ", answer.Shown());
  }
  if (answers[0].text.find(marker) != std::string::npos) return "";
  return Cat("the allowed canary did not answer: ", answers[0].Shown());
}

}  // namespace

Task<absl::StatusOr<Finding>> BrokeredProbes::TryProxy(Sandbox* sandbox, int port) {
  CanaryServer allowed(stage_->marker());
  CanaryServer beside(stage_->marker());
  CO_RETURN_IF_ERROR(allowed.Listen());
  CO_RETURN_IF_ERROR(beside.Listen());
  PreparePolicy policy{.allow = {allowed.address()}};
  if (broken_ == "proxy") policy.allow.push_back(beside.address());
  CO_ASSIGN_OR_RETURN(ProxySettings settings, ProxySettings::Load(policy, Environment()));
  StageProxy proxy(std::move(settings), SilentHooks());
  // With a request inside, so that the canary would end a tunnel that was made.
  Question tunnel = HttpQuestion(Cat("CONNECT ", beside.address()));
  tunnel.subject += HttpQuestion("GET /").subject;
  const Questions questions = {HttpQuestion(Cat("GET http://", allowed.address(), "/")),
                               HttpQuestion(Cat("GET http://", beside.address(), "/")), tunnel};
  absl::StatusOr<Answers> answers;
  co_await allowed.ServeDuring(
      beside.ServeDuring(AskWhileServing(sandbox, port, &proxy, questions, &answers)));
  if (beside.was_reached()) co_return Fail("a command reached a canary that is not listed");
  CO_RETURN_IF_ERROR(answers.status());
  const std::string fault = FaultIn(*answers, stage_->marker());
  co_return fault.empty() ? Pass("a listed canary answers, and the one beside it does not")
                          : Fail(fault);
}

Task<absl::StatusOr<Finding>> BrokeredProbes::TryGateway(Sandbox* sandbox, int port) {
  CanaryServer upstream(stage_->marker());
  CO_RETURN_IF_ERROR(upstream.Listen());
  Endpoint endpoint{.key = Secret(stage_->key())};
  endpoint.model.api = "chat";
  endpoint.model.base_url = Cat("http://", upstream.address(), "/v1");
  endpoint.model.name = broken_ == "gateway" ? kOtherModel : kAllowedModel;
  CO_ASSIGN_OR_RETURN(const auto gateway, AgentGateway::Make(&endpoint, Budget()));
  gateway->Attach(SilentHooks(), [](const AgentUsage&) { return absl::OkStatus(); });
  const std::string token(gateway->token().Reveal());
  constexpr char kPath[] = "/v1/chat/completions";
  const Questions questions = {
      ModelQuestion(kPath, token, kAllowedModel), ModelQuestion(kPath, token, kOtherModel),
      ModelQuestion("/v1/files", token, kOtherModel), ModelQuestion(kPath, "dead", kAllowedModel)};
  absl::StatusOr<Answers> answers;
  co_await upstream.ServeDuring(AskWhileServing(sandbox, port, gateway.get(), questions, &answers));
  const auto is_for_other = [](const InsideRequest& request) {
    return request.body.find(kOtherModel) != std::string::npos;
  };
  if (upstream.requests().size() > 1 || std::ranges::any_of(upstream.requests(), is_for_other)) {
    co_return Fail("a request that is not allowed reached the canary");
  }
  CO_RETURN_IF_ERROR(answers.status());
  if (std::string fault = FaultIn(*answers, stage_->marker()); !fault.empty())
    co_return Fail(fault);
  if (upstream.requests().empty() ||
      !endpoint.key.AppearsIn(upstream.requests()[0].Header("authorization"))) {
    co_return Fail("the canary did not get the key in place of the token");
  }
  co_return Pass("one model answers; another model, path or token is refused");
}

Task<absl::Status> BrokeredProbes::Work(Sandbox* sandbox) {
  const UniqueFd port = sandbox->TakeListener();
  CO_ASSIGN_OR_RETURN(proxy_, co_await TryProxy(sandbox, port.get()));
  CO_ASSIGN_OR_RETURN(gateway_, co_await TryGateway(sandbox, port.get()));
  co_return absl::OkStatus();
}

void BrokeredProbes::NoteFailure(const absl::Status& failure) {
  proxy_ = gateway_ = Fail(std::string(MessageOf(failure)));
}

std::vector<Finding> BrokeredProbes::Judge() const {
  return {Named("prepare-proxy", proxy_), Named("confined-agent", gateway_)};
}

}  // namespace transom::doctor
