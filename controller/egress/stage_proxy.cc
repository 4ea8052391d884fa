#include "controller/egress/stage_proxy.h"

#include <algorithm>
#include <boost/asio/this_coro.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/egress/address_rules.h"
#include "controller/egress/relay.h"

namespace transom {
namespace {

constexpr size_t kMaxProxiedBodyBytes = size_t{1} << 20;
constexpr size_t kLoggedTargetBytes = 300;
constexpr std::string_view kHopHeaders[] = {"connection",
                                            "content-length",
                                            "expect",
                                            "host",
                                            "keep-alive",
                                            "proxy-authenticate",
                                            "proxy-authorization",
                                            "proxy-connection",
                                            "te",
                                            "trailer",
                                            "transfer-encoding",
                                            "upgrade"};
// With a credential goes nothing that could change what the server takes the request for, and no
// range, which could fetch an echo of it in parts.
constexpr std::string_view kHeadersBesideCredential[] = {
    "accept",        "content-encoding", "content-type", "git-protocol", "if-modified-since",
    "if-none-match", "user-agent"};

absl::Status Refused(std::string_view why) { return Error(ErrorCode::kDenied, why); }

// A credential that can publish must not let an install script do so. A git fetch takes a POST.
bool OnlyFetches(const std::string& method, std::string_view target) {
  return method == "GET" || method == "HEAD" ||
         (method == "POST" && target.ends_with("/git-upload-pack") &&
          target.find_first_of("?#;") == std::string_view::npos);
}

class CountedRelay final : public Relay {
 public:
  CountedRelay(InsidePeer* peer, std::span<const Secret> secrets, std::function<bool(size_t)> count)
      : Relay(peer, secrets),
        is_head_(peer->request().method == "HEAD"),
        has_credential_(!secrets.empty()),
        count_(std::move(count)) {}

  // Such an answer could hide the credential from redaction, so none of it is passed on.
  bool is_encoded() const { return is_encoded_; }

  void OnHead(HttpHead head) override {
    if (has_credential_) {
      const auto encoding = head.headers.find("content-encoding");
      is_encoded_ = encoding != head.headers.end() && encoding->second != "identity";
      if (is_encoded_) return;
      head.headers.erase("set-cookie");  // A session is as good as the credential.
    }
    std::erase_if(head.headers, [this](const auto& header) {
      return std::ranges::count(kHopHeaders, header.first) > 0 &&
             !(is_head_ && header.first == "content-length");
    });
    Relay::OnHead(std::move(head));
  }

  bool OnBody(std::string_view bytes) override {
    is_within_limit_ = count_(bytes.size());
    return !is_within_limit_ || is_encoded_ || Relay::OnBody(bytes);
  }

  Task<bool> Flush() override {
    if (!is_within_limit_ || is_encoded_) co_return false;
    co_return co_await Relay::Flush();
  }

 private:
  bool is_head_;
  bool has_credential_;
  bool is_encoded_ = false;
  std::function<bool(size_t)> count_;
  bool is_within_limit_ = true;
};

Task<void> SayInPlainText(InsidePeer* peer, int status, std::string sentence) {
  HttpHeaders headers;
  headers["content-type"] = "text/plain; charset=utf-8";
  std::string body = Cat("Transom: ", sentence, "\n");
  co_await peer->Answer(status, std::move(headers), std::move(body));
}

}  // namespace

struct StageProxy::Attempt {
  // `inside` is where the connection's tunnel leads, if the proxy is its TLS server.
  static Attempt Of(const InsideRequest& request, const std::optional<Destination>& inside,
                    const std::vector<PrivateRegistry>& registries) {
    Attempt attempt{.method = request.method, .destination = inside, .tls = inside.has_value()};
    std::string_view rest = request.target;
    if (attempt.is_tunnel()) {
      attempt.destination = inside ? std::nullopt : ParseDestination(rest, 0);
    } else if (!inside) {
      attempt.tls = absl::StartsWithIgnoreCase(ToAbsl(rest), "https://");
      if (!attempt.tls && !absl::StartsWithIgnoreCase(ToAbsl(rest), "http://")) return attempt;
      rest.remove_prefix(rest.find("//") + 2);
      const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
      attempt.destination = ParseDestination(authority, attempt.tls ? 443 : 80);
      rest.remove_prefix(authority.size());
    }
    if (!attempt.is_tunnel()) attempt.target = Cat(rest.starts_with('/') ? "" : "/", rest);
    const auto registry = std::ranges::find_if(registries, [&](const PrivateRegistry& each) {
      return attempt.destination && each.destination.Text() == attempt.destination->Text() &&
             (attempt.is_tunnel() ? each.tls
                                  : each.tls == attempt.tls && each.Covers(attempt.target));
    });
    if (registry != registries.end()) attempt.registry = &*registry;
    return attempt;
  }

  bool is_tunnel() const { return method == "CONNECT"; }
  std::string Where() const { return destination ? destination->Text() : ""; }

  std::string method;
  std::optional<Destination> destination;  // Nothing if the request names none.
  bool tls = false;
  std::string target;
  const PrivateRegistry* registry = nullptr;
};

// The way to one origin, which has been judged.
struct StageProxy::Route {
  std::string origin;
  std::vector<std::string> addresses;
  std::optional<Proxy> chained;
  std::unique_ptr<HttpTransport> transport;
};

Task<absl::StatusOr<std::vector<std::string>>> StageProxy::AddressesOf(std::string host,
                                                                       std::stop_token stop) {
  std::vector<std::string> found;
  if (IsIpAddress(host)) found.push_back(host);
  if (const auto known = addresses_.find(host); known != addresses_.end()) found = known->second;
  if (!found.empty()) co_return found;
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  const std::shared_ptr<Connection> lookup = Connection::Create(executor);
  const auto cancel = [&lookup] { lookup->Cancel(); };
  const std::stop_callback on_stop(stop, cancel);
  lookup->SetDeadline(HttpOptions().connect_timeout);
  const TransportResult failure = co_await lookup->Resolve(host, settings_.resolver, &found);
  if (failure)
    co_return absl::UnavailableError(Cat(host, " cannot be looked up: ", failure->detail, "."));
  addresses_[host] = found;
  co_return found;
}

Task<absl::StatusOr<std::unique_ptr<StageProxy::Route>>> StageProxy::Judge(const Attempt* attempt,
                                                                           std::stop_token stop) {
  if (!attempt->destination) co_return Refused("a request named no host that can be read.");
  const Destination& destination = *attempt->destination;
  if (!IsListed(settings_.policy, destination)) {
    co_return Refused(Cat(destination.Text(), " is not in prepare.allow."));
  }
  BaseUrl url{.tls = true, .host = destination.host, .port = destination.port};
  auto route = std::make_unique<Route>();
  // A credential in plain HTTP is for loopback, and no proxy may read it.
  if (attempt->registry == nullptr || attempt->registry->tls) {
    CO_ASSIGN_OR_RETURN(route->chained, ChooseProxy(url, settings_.environment));
  }
  const absl::StatusOr<std::vector<std::string>> found = co_await AddressesOf(url.host, stop);
  // Behind the operator's proxy, this machine may have no name service.
  if (!route->chained) CO_RETURN_IF_ERROR(found.status());
  if (found.ok()) {
    route->addresses = AllowedAddresses(settings_.policy, destination, *found);
    if (route->addresses.empty() || (route->chained && route->addresses.size() < found->size())) {
      co_return Refused(Cat(url.host, " has an address that is not public (",
                            absl::StrJoin(*found, ", "),
                            "). If it is yours, add it to prepare.internal."));
    }
  }
  url.tls = attempt->tls;
  url.authority = destination.Text();
  if (url.port == (url.tls ? 443 : 80)) url.authority.resize(url.authority.rfind(':'));
  HttpOptions options{.max_body_bytes = UINT64_MAX};
  if (!route->chained) options.addresses = route->addresses;
  route->transport = std::make_unique<HttpTransport>(
      url, route->chained ? &*route->chained : nullptr, settings_.trust, std::move(options));
  co_return route;
}

void StageProxy::NoteProblem(std::string sentence) {
  constexpr size_t kMostProblems = 5;
  if (problems_.size() < kMostProblems) problems_.insert(std::move(sentence));
}

absl::Status StageProxy::Record(const Attempt& attempt, const absl::Status& verdict,
                                const Route* route) {
  absl::Status outcome = verdict;
  const bool is_too_many = ++connections_ > settings_.policy.max_connections;
  if (is_too_many) {
    outcome =
        Error(ErrorCode::kPrepareFailed, Cat("the prepare command made more than ",
                                             Count(settings_.policy.max_connections, "connection"),
                                             ". Raise prepare.max_connections."));
  }
  const std::string_view path =
      std::string_view(attempt.target).substr(0, attempt.target.find('?'));
  HarnessEntry entry{.event = "egress"};
  entry.facts.Text("decision", outcome.ok() ? "allowed" : "denied")
      .Flag("credential", outcome.ok() && attempt.registry != nullptr && !attempt.is_tunnel());
  entry.texts = {{"destination", attempt.Where()},
                 {"method", std::string(Utf8Prefix(attempt.method, 20))},
                 {"path", std::string(Utf8Prefix(path, kLoggedTargetBytes))}};
  if (!outcome.ok()) {
    entry.texts.emplace_back("reason", MessageOf(outcome));
  } else {
    entry.texts.emplace_back(
        "via", route->chained ? route->chained->Display() : absl::StrJoin(route->addresses, " "));
  }
  if (absl::Status logged = hooks_.log(entry); !logged.ok()) {
    hooks_.fail(logged);
    return logged;
  }
  if (is_too_many) hooks_.fail(outcome);
  if (!verdict.ok()) NoteProblem(std::string(MessageOf(verdict)));
  return outcome;
}

void StageProxy::NoteCrowding() {
  const absl::Status why =
      Refused(Cat("more than ", kMostPortConnections, " connections were open at once."));
  Record(Attempt(), why, nullptr).IgnoreError();
}

bool StageProxy::CountBytes(size_t bytes) {
  bytes_ += bytes;
  if (bytes_ <= settings_.policy.max_bytes) return true;
  hooks_.fail(Error(ErrorCode::kPrepareFailed,
                    Cat("the prepare command moved more than ",
                        FormatBytes(settings_.policy.max_bytes), ". Raise prepare.max_bytes.")));
  return false;
}

Task<void> StageProxy::ReportFailure(InsidePeer* peer, const Attempt* attempt,
                                     TransportError error) {
  if (error.kind == TransportError::Kind::kCancelled) co_return;
  const bool is_untrusted = error.kind == TransportError::Kind::kCertificate;
  const std::string sentence = Cat(
      attempt->Where(), " cannot be reached", error.at_proxy ? " through your proxy" : "", ": ",
      error.detail, ".", is_untrusted ? " If its authority is your own, set prepare.ca_file." : "");
  NoteProblem(sentence);
  co_await SayInPlainText(peer, 502, sentence);
}

Task<bool> StageProxy::Tunnel(InsidePeer* peer, const Attempt* attempt, Route* route,
                              std::stop_token stop) {
  constexpr std::string_view kGoAhead = "HTTP/1.1 200 Connection established\r\n\r\n";
  if (attempt->registry != nullptr) {
    TransportResult failure = co_await peer->connection().Write(kGoAhead);
    if (failure || !peer->TakeUnread().empty()) co_return false;
    failure = co_await peer->connection().AcceptTls(settings_.authority.server.get());
    if (failure && failure->kind != TransportError::Kind::kCancelled) {
      NoteProblem(Cat("a program did not take the proxy's certificate for ", attempt->Where(),
                      ". Have it trust ", kStageCertificates, "."));
    }
    co_return !failure;
  }
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  const std::shared_ptr<Connection> server = Connection::Create(executor);
  const auto cancel = [&server] { server->Cancel(); };
  const std::stop_callback on_stop(stop, cancel);
  const TransportResult failure = co_await route->transport->Open(server.get());
  if (failure) {
    co_await ReportFailure(peer, attempt, *failure);
    co_return false;
  }
  server->ClearDeadline();
  co_await peer->connection().Write(kGoAhead);
  const std::function<bool(size_t)> count = std::bind_front(&StageProxy::CountBytes, this);
  co_await CarryTunnel(peer, server.get(), count);
  co_return false;
}

Task<void> StageProxy::Forward(InsidePeer* peer, const Attempt* attempt, Route* route,
                               std::stop_token stop) {
  const bool has_body = co_await peer->ReadBody(kMaxProxiedBodyBytes);
  if (!has_body) {
    const std::string why =
        Cat("a request's body is malformed, or over ", FormatBytes(kMaxProxiedBodyBytes), ".");
    NoteProblem(why);
    co_await SayInPlainText(peer, 413, why);
    co_return;
  }
  const PrivateRegistry* registry = attempt->registry;
  HttpRequest request{.target = attempt->target,
                      .body = std::move(peer->request().body),
                      .method = attempt->method};
  size_t bytes = request.target.size() + request.body.size();
  for (const auto& [name, value] : peer->request().headers) {
    const bool is_passed = registry == nullptr
                               ? std::ranges::count(kHopHeaders, name) == 0
                               : std::ranges::count(kHeadersBesideCredential, name) > 0;
    if (is_passed) request.headers[name] = value;
    bytes += name.size() + value.size();
  }
  std::span<const Secret> secrets;
  if (registry != nullptr) {
    secrets = registry->secrets;
    request.before_key = registry->header_start;
    request.key = secrets[0].Reveal();
    request.headers["accept-encoding"] = "identity";  // Or an echo of it could not be seen.
  }
  if (!CountBytes(bytes)) co_return;
  CountedRelay relay(peer, secrets, std::bind_front(&StageProxy::CountBytes, this));
  const TransportResult failure = co_await route->transport->Post(&request, &relay, stop);
  if (relay.is_encoded()) {
    const std::string why = Cat(attempt->Where(), " compressed an answer, though it was asked not ",
                                "to. An answer to a credential must be readable.");
    NoteProblem(why);
    co_await SayInPlainText(peer, 502, why);
  } else if (!failure) {
    co_await relay.Finish();
  } else if (!relay.has_begun()) {
    co_await ReportFailure(peer, attempt, *failure);
  }
}

Task<void> StageProxy::Converse(InsidePeer* peer, std::stop_token stop) {
  std::optional<Destination> inside;
  std::unique_ptr<Route> route;
  while (true) {
    const InsidePeer::Arrival arrival = co_await peer->ReadHead();
    if (arrival == InsidePeer::Arrival::kEnd || stop.stop_requested()) co_return;
    Attempt attempt;
    if (arrival == InsidePeer::Arrival::kRequest) {
      attempt = Attempt::Of(peer->request(), inside, settings_.registries);
    }
    absl::Status verdict;
    const std::string origin = Cat(attempt.Where(), attempt.tls ? " tls" : "",
                                   attempt.registry != nullptr ? " private" : "");
    if (route == nullptr || route->origin != origin) {
      absl::StatusOr<std::unique_ptr<Route>> judged = co_await Judge(&attempt, stop);
      verdict = judged.status();
      route = judged.ok() ? *std::move(judged) : nullptr;
      if (route != nullptr) route->origin = origin;
    }
    if (attempt.registry != nullptr && !attempt.is_tunnel() &&
        !OnlyFetches(attempt.method, attempt.target)) {
      verdict.Update(
          Refused(Cat("the credential for ", attempt.Where(), " is only for fetching, not for ",
                      Utf8Prefix(attempt.method, 20), ".")));
    }
    verdict = Record(attempt, verdict, route.get());
    if (!verdict.ok()) {
      const std::string why(MessageOf(verdict));
      co_await SayInPlainText(peer, absl::IsUnavailable(verdict) ? 502 : 403, why);
    } else if (!attempt.is_tunnel()) {
      co_await Forward(peer, &attempt, route.get(), stop);
    } else {
      const bool is_server = co_await Tunnel(peer, &attempt, route.get(), stop);
      if (!is_server) co_return;
      inside = attempt.destination;
      peer->StartAfresh();
    }
  }
}

}  // namespace transom
