#pragma once

#include <openssl/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "common/framing.h"
#include "controller/demo/loopback.h"

namespace transom {

// A self-signed certificate and its key.
struct TestCertificate {
  std::shared_ptr<SSL_CTX> server_context;
  std::string pem;
};

// `names` is like "DNS:localhost,IP:127.0.0.1".
TestCertificate MakeCertificate(const std::string& names);

// What the server does about one request.
struct Scene {
  enum class Then { kClose, kKeepOpen };

  std::string bytes;
  Then then = Then::kClose;
};

// Plays one scene for each request that reaches it on loopback.
class FakeGateway {
 public:
  explicit FakeGateway(std::vector<Scene> scenes, std::shared_ptr<SSL_CTX> tls = nullptr);
  ~FakeGateway();

  std::string Url(std::string_view origin = "http://127.0.0.1") const;
  std::vector<std::string> requests() const;
  std::string server_name() const;  // From the last TLS handshake.
  int connections() const { return connections_; }

 private:
  void Serve();
  void Converse(int socket, BIO* stream);

  std::vector<Scene> scenes_;
  std::shared_ptr<SSL_CTX> tls_;
  LoopbackListener listener_ = ListenOnLoopback().value();
  SocketPair stop_;
  std::atomic<int> connections_ = 0;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::string server_name_;
  std::thread thread_;
};

// `headers` are whole lines.
std::string HttpReply(int status, std::string_view body, std::string_view headers = "");

// A chunked event stream with one chunk for each event's data.
std::string StreamReply(const std::vector<std::string>& events, bool whole = true);

}  // namespace transom
