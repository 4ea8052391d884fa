#include "controller/gateway/model_client.h"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <limits>
#include <optional>
#include <random>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "controller/async/alarm.h"
#include "controller/gateway/diagnosis.h"
#include "controller/gateway/dialect.h"
#include "controller/gateway/http_transport.h"
#include "controller/gateway/model_request.h"
#include "controller/gateway/redaction.h"
#include "controller/gateway/refused_echoes.h"
#include "controller/gateway/reply_reader.h"
#include "controller/gateway/retry.h"

namespace transom {
namespace {

constexpr int64_t kNoCap = std::numeric_limits<int64_t>::max();
// A budget with more left than this is past nearly any one reply, and many servers refuse such a
// cap.
constexpr int64_t kHighestUsefulCap = 200'000;
// No server refuses a cap below this as too high.
constexpr int64_t kLowestSuspectCap = 4096;
constexpr char kOverflowPayload[] = "transom/context_overflow";
constexpr char kFilterPayload[] = "transom/content_filter";

struct FailedAttempt {
  Diagnosis diagnosis;
  HttpHead head;
  bool adapted = false;  // The next request will differ, so it need not wait.
  bool is_about_messages = false;
  std::optional<LostAttempt> lost;

  // Neither a wait nor another spelling cures these, whatever x-should-retry says.
  bool IsHopeless() const {
    return diagnosis.culprit == Diagnosis::Culprit::kContext ||
           diagnosis.culprit == Diagnosis::Culprit::kCredit;
  }

  absl::Status ToStatus() const {
    absl::Status status = diagnosis.ToStatus();
    if (diagnosis.culprit == Diagnosis::Culprit::kContext) status.SetPayload(kOverflowPayload, {});
    if (diagnosis.culprit == Diagnosis::Culprit::kContentFilter)
      status.SetPayload(kFilterPayload, {});
    return status;
  }
};

using Attempt = std::variant<ModelTurn, FailedAttempt>;

Task<void> Pause(absl::Duration delay, std::stop_token stop) {
  if (stop.stop_requested()) co_return;
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  asio::steady_timer timer(executor, absl::ToChronoNanoseconds(delay));
  const std::stop_callback wake(stop, [&timer] { timer.cancel(); });
  boost::system::error_code woken;
  co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, woken));
}

std::optional<absl::Duration> DelayAfter(const FailedAttempt& failed, int retries_made,
                                         bool patient) {
  if (failed.IsHopeless()) return std::nullopt;
  std::random_device random;
  return RetryDelay({.transient = failed.diagnosis.transient,
                     .head = failed.head,
                     .retries_made = retries_made,
                     .now = absl::Now(),
                     .jitter = std::uniform_real_distribution<>()(random),
                     .patient = patient});
}

// A refusal is free. A reply that began is not, nor perhaps one that a time-out gave up on.
bool MayBeBilled(const TransportResult& error, const HttpHead& head, const Diagnosis& diagnosis) {
  if (diagnosis.culprit == Diagnosis::Culprit::kContext) return false;
  if (head.status != 0) return head.succeeded() || head.status == 504 || head.status == 524;
  return error && (error->kind == TransportError::Kind::kSilent ||
                   error->kind == TransportError::Kind::kCut);
}

class GatewayClient final : public ModelClient {
 public:
  GatewayClient(const Endpoint* endpoint, const absl::StatusOr<BaseUrl>& url, HttpOptions options)
      : endpoint_(endpoint),
        url_status_(url.status()),
        url_(url.value_or(BaseUrl())),
        api_(ApiNamed(endpoint->model.api)),
        dialect_(MakeDialect(&endpoint->model, url_)),
        transport_(url_, endpoint->proxy ? &*endpoint->proxy : nullptr, endpoint->trust,
                   std::move(options)) {}

  Task<absl::StatusOr<ModelTurn>> Complete(ModelRequest request, std::stop_token stop) override {
    CO_RETURN_IF_ERROR(url_status_);
    if (std::exchange(cap_may_fit_next_time_, false)) refused_cap_ = kHighestUsefulCap;
    int retries_made = 0;
    while (true) {
      Attempt attempt = co_await TryOnce(&request, stop);
      if (auto* turn = std::get_if<ModelTurn>(&attempt)) co_return std::move(*turn);
      auto& failed = std::get<FailedAttempt>(attempt);
      if (failed.lost && request.on_lost_attempt) {
        CO_RETURN_IF_ERROR(request.on_lost_attempt(*failed.lost));
      }
      if (failed.adapted) continue;
      // The operator may have put the key in the URL's path too.
      failed.diagnosis.cause = endpoint_->key.Redact(failed.diagnosis.cause);
      const std::optional<absl::Duration> delay =
          DelayAfter(failed, retries_made++, api_.name == kAnthropicApi.name);
      if (!delay) co_return failed.ToStatus();
      if (request.on_notice) {
        request.on_notice(absl::StrFormat("Retrying in %.1fs (%d of %d). %s",
                                          absl::ToDoubleSeconds(*delay), retries_made, kMaxRetries,
                                          failed.diagnosis.cause));
      }
      co_await Pause(*delay, stop);
    }
  }

  Task<absl::StatusOr<std::string>> Ping(std::stop_token stop) {
    CO_RETURN_IF_ERROR(url_status_);
    const std::vector<Message> no_messages;
    // The cap is for a server that would answer even this.
    const ModelRequest request{.messages = &no_messages, .max_output_tokens = 16};
    Attempt attempt = co_await TryOnce(&request, stop);
    auto* failed = std::get_if<FailedAttempt>(&attempt);
    if (failed == nullptr || IsAnswerToPing(*failed)) {
      co_return endpoint_->key.Redact(
          Cat(url_.Display(), " answers",
              endpoint_->key.empty() ? "" : ", and did not refuse the key"));
    }
    failed->diagnosis.cause = endpoint_->key.Redact(failed->diagnosis.cause);
    co_return failed->diagnosis.ToStatus();
  }

 private:
  bool IsAnswerToPing(const FailedAttempt& failed) const {
    const Diagnosis& diagnosis = failed.diagnosis;
    if (diagnosis.culprit == Diagnosis::Culprit::kModelName) return endpoint_->model.name.empty();
    // A web server that is no gateway refuses in HTML.
    if (diagnosis.code != ErrorCode::kGatewayError ||
        failed.head.Header("content-type").starts_with("text/html"))
      return false;
    // Some servers report a bad request as a failure of their own.
    return diagnosis.culprit == Diagnosis::Culprit::kRequestBody ||
           (failed.head.status == 500 && failed.is_about_messages);
  }

  Prompt PromptOf(const ModelRequest& request) {
    Prompt prompt = {.messages = refused_echoes_.Strip(*request.messages),
                     .max_output_tokens = endpoint_->model.max_output_tokens};
    if (request.tools != nullptr) prompt.tools = *request.tools;
    const std::optional<int64_t> cap = request.max_output_tokens;
    if (cap && *cap < std::min(refused_cap_, prompt.max_output_tokens.value_or(kNoCap))) {
      prompt.max_output_tokens = std::max<int64_t>(*cap, 1);
    }
    return prompt;
  }

  // A request's own cap that is above the server's limit can go, since that limit then holds.
  // Servers word that in too many ways to list, so any refusal that might mean it gets one try.
  bool DropsCap(const Fault& fault, bool is_hopeless, const Prompt& prompt) {
    const std::optional<int64_t> cap = prompt.max_output_tokens;
    if (cap == endpoint_->model.max_output_tokens) return false;
    const bool is_named = fault.IsAboutOutputCap();
    const bool is_suspect = (fault.IsBadRequest() || fault.status == 402 || fault.status == 413) &&
                            *cap >= kLowestSuspectCap &&
                            (!is_hopeless || fault.Mentions("token")) &&
                            !fault.MentionsAny({"greater than", "at least", "budget_tokens"});
    if (!is_named && !is_suspect) return false;
    cap_may_fit_next_time_ = !is_named || fault.Mentions("context") || *cap < kLowestSuspectCap;
    // The next turn's cap is only a little lower, and would be refused too.
    refused_cap_ = *cap - (*cap / 4);
    return true;
  }

  HttpRequest BuildRequest(const Prompt& prompt) const {
    HttpRequest http = AddressModelRequest(*endpoint_, url_, api_);
    http.body = dialect_->RequestBody(prompt);
    return http;
  }

  Task<Attempt> TryOnce(const ModelRequest* request, std::stop_token stop) {
    StreamRedactor redactor(&endpoint_->key);
    const auto show = [request](const std::string& text) {
      if (request->on_text && !text.empty()) request->on_text(text);
    };
    ReplyReader reader(
        dialect_->NewAssembler([&](std::string_view piece) { show(redactor.Feed(piece)); }));
    const Prompt prompt = PromptOf(*request);
    const HttpRequest http = BuildRequest(prompt);
    TransportResult error = co_await transport_.Post(&http, &reader, stop);
    if (stop.stop_requested()) error = TransportError{TransportError::Kind::kCancelled};
    Attempt attempt = Conclude(error, reader, prompt);
    if (auto* failed = std::get_if<FailedAttempt>(&attempt)) {
      if (MayBeBilled(error, reader.head(), failed->diagnosis)) failed->lost = reader.Spent();
    } else {
      show(redactor.Finish());
      WarnOfCutPrompt(*request, std::get<ModelTurn>(attempt).usage);
    }
    co_return attempt;
  }

  // Ollama drops what does not fit its context and reports no error. Only its count shows it.
  void WarnOfCutPrompt(const ModelRequest& request, const TokenUsage& usage) {
    constexpr int64_t kMostBytesPerToken = 10;
    constexpr int64_t kLeastContextTokens = 1024;
    int64_t bytes = 0;
    for (const Message& message : *request.messages) bytes += std::ssize(message.text);
    if (usage.input < kLeastContextTokens || bytes <= usage.input * kMostBytesPerToken ||
        !request.on_notice || std::exchange(warned_of_cut_prompt_, true)) {
      return;
    }
    request.on_notice(Cat("The server counted only ", usage.input,
                          " tokens, so it may have cut the conversation short. Give it a larger "
                          "context; for Ollama, set OLLAMA_CONTEXT_LENGTH."));
  }

  Attempt Conclude(const TransportResult& error, ReplyReader& reader, const Prompt& prompt) {
    // A refusal's status is worth reporting even if its body was cut.
    const bool refused = reader.head().status != 0 && !reader.head().succeeded();
    if (error && (!refused || error->kind == TransportError::Kind::kCancelled)) {
      return FailedAttempt{Diagnose(*error, url_, *endpoint_), reader.head()};
    }
    Reply reply = reader.Finish();
    if (const auto* fault = std::get_if<Fault>(&reply)) {
      FailedAttempt failed = {Diagnose(*fault, reader.head(), url_, *endpoint_), reader.head()};
      failed.is_about_messages = fault->MentionsAny({"message", "input"});
      failed.adapted =
          ((!failed.IsHopeless() || fault->IsAboutOutputCap()) &&
           (dialect_->AdaptTo(*fault) || refused_echoes_.Learn(*fault, prompt.messages))) ||
          DropsCap(*fault, failed.IsHopeless(), prompt);
      return failed;
    }
    auto& turn = std::get<ModelTurn>(reply);
    RedactMessage(endpoint_->key, turn.message);
    return std::move(turn);
  }

  const Endpoint* endpoint_;
  absl::Status url_status_;
  BaseUrl url_;
  Api api_;
  std::unique_ptr<Dialect> dialect_;
  RefusedEchoes refused_echoes_;
  HttpTransport transport_;
  int64_t refused_cap_ = kHighestUsefulCap;
  bool cap_may_fit_next_time_ = false;
  bool warned_of_cut_prompt_ = false;
};

}  // namespace

bool IsContextOverflow(const absl::Status& status) {
  return status.GetPayload(kOverflowPayload).has_value();
}

bool IsFiltered(const absl::Status& status) {
  return status.GetPayload(kFilterPayload).has_value();
}

std::unique_ptr<ModelClient> MakeModelClient(const Endpoint* endpoint, HttpOptions options) {
  return std::make_unique<GatewayClient>(endpoint, ParseBaseUrl(endpoint->model.base_url),
                                         std::move(options));
}

Task<absl::StatusOr<std::string>> PingGateway(const Endpoint* endpoint, absl::Duration patience,
                                              std::stop_token stop) {
  const absl::StatusOr<BaseUrl> url = ParseBaseUrl(endpoint->model.base_url);
  GatewayClient client(endpoint, url, HttpOptions());
  std::stop_source give_up;
  const auto end_wait = [&give_up] { give_up.request_stop(); };
  const std::stop_callback on_stop(stop, end_wait);
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  const Alarm deadline(executor, patience, end_wait);
  absl::StatusOr<std::string> answer = co_await client.Ping(give_up.get_token());
  if (CodeOf(answer.status()) != ErrorCode::kCancelled || stop.stop_requested()) co_return answer;
  co_return Error(
      ErrorCode::kGatewayUnreachable,
      endpoint->key.Redact(Cat("The gateway at ", url->Display(), " did not answer within ",
                               absl::FormatDuration(patience),
                               ". Check the base URL and this machine's network; a local "
                               "server may still be loading its model.")));
}

}  // namespace transom
