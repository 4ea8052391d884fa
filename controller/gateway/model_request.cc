#include "controller/gateway/model_request.h"

#include "absl/strings/ascii.h"

namespace transom {

HttpRequest AddressModelRequest(const Endpoint& endpoint, const BaseUrl& url, const Api& api) {
  HttpRequest http = {.target = Cat(url.path, api.path, url.query),
                      .headers = {{"accept", "application/json, text/event-stream"},
                                  {"accept-encoding", "identity"},
                                  {"content-type", "application/json"},
                                  {"user-agent", "transom/" TRANSOM_VERSION}},
                      .key = endpoint.key.Reveal()};
  const bool anthropic = api.name == kAnthropicApi.name;
  if (anthropic) http.headers["anthropic-version"] = "2023-06-01";
  for (const auto& [name, value] : endpoint.model.headers) {
    http.headers[absl::AsciiStrToLower(name)] = value;
  }
  // Anthropic's own libraries send the key from this variable, and no other, as a bearer token.
  if (anthropic && !http.key.empty() && endpoint.key_source != "ANTHROPIC_AUTH_TOKEN") {
    http.before_key = "x-api-key: ";
    http.headers.erase("x-api-key");
  }
  return http;
}

}  // namespace transom
