#include "tests/controller/gateway/fake_gateway.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

namespace transom {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free_all)>;

bool IsWholeRequest(const std::string& bytes) {
  constexpr std::string_view kLength = "Content-Length: ";
  const size_t head_end = bytes.find("\r\n\r\n");
  return head_end != std::string::npos &&
         bytes.size() >=
             head_end + 4 + std::stoul(bytes.substr(bytes.find(kLength) + kLength.size(), 20));
}

}  // namespace

TestCertificate MakeCertificate(const std::string& names) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owner(X509_new(), X509_free);
  X509* certificate = owner.get();
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("test"), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
  X509_EXTENSION* extension =
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str());
  X509_add_ext(certificate, extension, -1);
  X509_EXTENSION_free(extension);
  X509_sign(certificate, key.get(), EVP_sha256());

  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_certificate(context.get(), certificate);
  SSL_CTX_use_PrivateKey(context.get(), key.get());
  const Bio memory(BIO_new(BIO_s_mem()), BIO_free_all);
  PEM_write_bio_X509(memory.get(), certificate);
  char* pem = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory.get(), &pem));
  return {context, std::string(pem, size)};
}

FakeGateway::FakeGateway(std::vector<Scene> scenes, std::shared_ptr<SSL_CTX> tls)
    : scenes_(std::move(scenes)),
      tls_(std::move(tls)),
      stop_(MakeSocketPair(SOCK_STREAM).value()),
      thread_(&FakeGateway::Serve, this) {}

FakeGateway::~FakeGateway() {
  shutdown(stop_.near.get(), SHUT_RDWR);
  thread_.join();
}

std::string FakeGateway::Url(std::string_view origin) const {
  return Cat(origin, ":", listener_.port, "/v1");
}

std::vector<std::string> FakeGateway::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

std::string FakeGateway::server_name() const {
  const std::scoped_lock lock(mutex_);
  return server_name_;
}

void FakeGateway::Serve() {
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  while (WaitForInput(listener_.socket.get(), -1, stop_.far.get())) {
    const UniqueFd socket(accept4(listener_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ++connections_;
    Bio stream(BIO_new_socket(socket.get(), BIO_NOCLOSE), BIO_free_all);
    if (tls_ != nullptr) {
      stream.reset(BIO_push(BIO_new_ssl(tls_.get(), /*client=*/0), stream.release()));
      if (BIO_do_handshake(stream.get()) != 1) continue;
      SSL* session = nullptr;
      BIO_get_ssl(stream.get(), &session);
      const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
      const std::scoped_lock lock(mutex_);
      server_name_ = name == nullptr ? "" : name;
    }
    Converse(socket.get(), stream.get());
  }
}

void FakeGateway::Converse(int socket, BIO* stream) {
  std::string request;
  std::array<char, 16384> chunk{};
  while (WaitForInput(socket, -1, stop_.far.get())) {
    const int size = BIO_read(stream, chunk.data(), chunk.size());
    if (size <= 0) return;
    request.append(chunk.data(), size);
    Scene scene = {HttpReply(400, "unexpected request")};
    if (request.starts_with('P')) {
      if (!IsWholeRequest(request)) continue;
      const std::scoped_lock lock(mutex_);
      if (requests_.size() < scenes_.size()) scene = scenes_[requests_.size()];
      requests_.push_back(std::exchange(request, {}));
    }
    BIO_write(stream, scene.bytes.data(), static_cast<int>(scene.bytes.size()));
    if (scene.then == Scene::Then::kClose) return;
  }
}

std::string HttpReply(int status, std::string_view body, std::string_view headers) {
  return Cat("HTTP/1.1 ", status, " X\r\n", headers, "Content-Length: ", body.size(), "\r\n\r\n",
             body);
}

std::string StreamReply(const std::vector<std::string>& events, bool whole) {
  std::string bytes =
      "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (const std::string& data : events) {
    const std::string event = Cat("data: ", data, "\n\n");
    bytes += Cat(absl::Hex(event.size()), "\r\n", event, "\r\n");
  }
  return whole ? bytes + "0\r\n\r\n" : bytes;
}

}  // namespace transom
