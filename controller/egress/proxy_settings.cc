#include "controller/egress/proxy_settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/brokered_port.h"
#include "common/text.h"
#include "controller/egress/address_rules.h"
#include "controller/gateway/api_key.h"
#include "controller/gateway/base_url.h"

namespace transom {
namespace {

constexpr const char* kProxyVariables[] = {"HTTP_PROXY",       "HTTPS_PROXY",
                                           "http_proxy",       "https_proxy",
                                           "npm_config_proxy", "npm_config_https_proxy",
                                           "YARN_HTTP_PROXY",  "YARN_HTTPS_PROXY"};
constexpr const char* kCertificateVariables[] = {
    "SSL_CERT_FILE",       "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO"};

absl::StatusOr<PrivateRegistry> PlaceRegistry(const PreparePolicy& policy,
                                              const RegistryCredential& credential) {
  const auto refuse = [](std::string_view problem) {
    return Error(ErrorCode::kBadPolicy, Cat("prepare.credentials: ", problem));
  };
  const absl::StatusOr<BaseUrl> url = ParseBaseUrl(credential.url);
  const auto destination = url.ok() ? ParseDestination(url->HostAndPort(), 0) : std::nullopt;
  if (!destination || !url->query.empty()) {
    return refuse(
        "a url is not valid. Write it like https://registry.example/npm, with no login or query.");
  }
  if (!url->tls && !url->IsLoopback()) {
    return refuse(Cat(url->Display(), " is plain HTTP to a host that is not loopback, so the ",
                      "credential would travel unencrypted. Use https://."));
  }
  if (!IsListed(policy, *destination)) {
    return refuse(Cat(destination->Text(), " cannot be reached. Add it to prepare.allow."));
  }
  return PrivateRegistry{.tls = url->tls, .destination = *destination, .path = url->path};
}

absl::Status LoadSecrets(const RegistryCredential& credential, const Environment& environment,
                         PrivateRegistry& registry) {
  const std::string& source =
      credential.key_file.empty() ? credential.key_env : credential.key_file;
  absl::StatusOr<Secret> key = credential.key_file.empty()
                                   ? CleanKey(Lookup(environment, source), source)
                                   : ReadKeyFile(source);
  if (!key.ok() || key->empty()) {
    return Error(
        ErrorCode::kMissingKey,
        Cat("prepare.credentials takes the key for ", registry.destination.Text(), " from ",
            OneLine(source), ", which is missing, empty or not one line. Put the key there."));
  }
  registry.header_start =
      credential.user.empty() ? "Authorization: Bearer " : "Authorization: Basic ";
  if (!credential.user.empty()) {
    registry.secrets.emplace_back(absl::Base64Escape(Cat(credential.user, ":", key->Reveal())));
  }
  registry.secrets.push_back(*std::move(key));
  return absl::OkStatus();
}

}  // namespace

bool PrivateRegistry::Covers(std::string_view target) const {
  const std::string_view asked = target.substr(0, target.find('?'));
  if (path.empty()) return true;
  const std::string lower = absl::AsciiStrToLower(ToAbsl(asked));
  const auto has = [&lower](const char* part) { return lower.find(part) != std::string::npos; };
  const bool may_climb = has("..") || has("%2e") || has("%25") || has("\\");
  return !may_climb && Cat(asked, "/").starts_with(path + "/");
}

absl::Status CheckPreparePolicy(const PreparePolicy& policy) {
  if (policy.command.empty() && policy != PreparePolicy()) {
    return Error(ErrorCode::kBadPolicy,
                 "[prepare] has no command, so its other keys do nothing. Add one, such as "
                 "command = \"npm ci\". No other command ever has a network.");
  }
  for (const RegistryCredential& credential : policy.credentials) {
    RETURN_IF_ERROR(PlaceRegistry(policy, credential).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<ProxySettings> ProxySettings::Load(const PreparePolicy& policy,
                                                  const Environment& environment) {
  ProxySettings settings{.policy = policy, .environment = environment};
  std::vector<std::string> tls_hosts;
  for (const RegistryCredential& credential : policy.credentials) {
    ASSIGN_OR_RETURN(PrivateRegistry registry, PlaceRegistry(policy, credential));
    RETURN_IF_ERROR(LoadSecrets(credential, environment, registry));
    if (registry.tls) tls_hosts.push_back(registry.destination.host);
    settings.registries.push_back(std::move(registry));
  }
  std::ranges::stable_sort(settings.registries, std::greater(),
                           [](const PrivateRegistry& registry) { return registry.path.size(); });
  settings.trust = {policy.ca_file.empty() ? Lookup(environment, "SSL_CERT_FILE") : policy.ca_file,
                    Lookup(environment, "SSL_CERT_DIR"), std::make_shared<LoadedTrust>()};
  if (!settings.trust.file.empty()) settings.certificates = CertificatesIn(settings.trust.file);
  if (!policy.ca_file.empty() && settings.certificates.empty()) {
    return Error(ErrorCode::kBadPolicy, Cat("prepare.ca_file: no certificate can be read from ",
                                            OneLine(policy.ca_file), ". Name a PEM file."));
  }
  if (!tls_hosts.empty()) {
    ASSIGN_OR_RETURN(settings.authority, StageAuthority::Make(tls_hosts));
    settings.certificates += settings.authority.certificate;
  }
  // Most programs take that file in place of the system's.
  if (!settings.certificates.empty()) settings.certificates += CertificatesIn("");
  return settings;
}

Environment ProxySettings::Variables() const {
  Environment variables = {{"NO_PROXY", ""}, {"no_proxy", ""}, {"NODE_USE_ENV_PROXY", "1"}};
  for (const char* name : kProxyVariables)
    variables[name] = Cat("http://127.0.0.1:", kBrokeredPort);
  if (certificates.empty()) return variables;
  for (const char* name : kCertificateVariables) variables[name] = kStageCertificates;
  return variables;
}

}  // namespace transom
