#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "common/status.h"
#include "controller/async/task.h"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's own.

// What the HTTP transport takes and gives, free of the libraries behind it.
namespace transom {

// Names are in lower case.
using HttpHeaders = std::map<std::string, std::string, std::less<>>;

struct HttpRequest {
  std::string target;
  HttpHeaders headers;
  std::string_view key;  // Apart from `headers`, so that its one copy can be wiped.
  std::string_view before_key = "Authorization: Bearer ";
  std::string body;
  std::string method = "POST";
};

struct HttpHead {
  int status = 0;
  HttpHeaders headers;

  bool succeeded() const { return status >= 200 && status < 300; }

  // Empty when absent.
  std::string_view Header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

class ResponseSink {
 public:
  virtual ~ResponseSink() = default;
  virtual void OnHead(HttpHead head) = 0;

  // False once it wants no more, which ends the exchange without an error.
  virtual bool OnBody(std::string_view bytes) = 0;

  // After each read, and before the next. False ends the exchange as cancelled.
  virtual Task<bool> Flush() { co_return true; }
};

struct TransportError {
  enum class Kind {
    kCancelled,
    kLookup,
    kConnect,
    kTrustStore,
    kCertificate,
    kHandshake,
    kSilent,
    kCut,
    kNotHttp,
    kTooLarge,
    kProxyRefused,
    kProxyLogin,
  };

  Kind kind = Kind::kCut;
  std::string detail;
  bool at_proxy = false;  // It came before there was a tunnel to the gateway.
};

// Where the connections of one gateway keep the certificates that the first of them loaded.
struct LoadedTrust {
  std::shared_ptr<ssl_ctx_st> context;
};

// The authorities that may vouch for a server.
struct TrustStore {
  std::string file;     // Stands in for the system's store.
  std::string folders;  // Trusted as well. As in SSL_CERT_DIR: hashed names, and ":" between.
  std::shared_ptr<LoadedTrust> loaded;  // Null if each connection loads its own.
};

// Gives a host name's IP addresses, as text. It may block.
using NameResolver = std::function<absl::StatusOr<std::vector<std::string>>(const std::string&)>;

struct HttpOptions {
  absl::Duration connect_timeout = absl::Seconds(10);     // Each of lookup, address and handshake.
  absl::Duration first_byte_timeout = absl::Minutes(10);  // Until the first byte of the body.
  absl::Duration idle_timeout = absl::Minutes(5);         // Between later bytes.
  uint64_t max_body_bytes = uint64_t{128} << 20;
  NameResolver resolver;               // Empty for the system's.
  std::vector<std::string> addresses;  // If there are any, no name is looked up.
};

}  // namespace transom
