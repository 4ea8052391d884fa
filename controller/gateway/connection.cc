#include "controller/gateway/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <cstring>
#include <vector>

#include "controller/gateway/name_lookup.h"
#include "controller/gateway/tls.h"

namespace transom {
namespace {

using asio::ip::tcp;
using boost::system::error_code;
using Kind = TransportError::Kind;

auto Into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

class SocketConnection final : public Connection,
                               public std::enable_shared_from_this<SocketConnection> {
 public:
  explicit SocketConnection(const asio::any_io_executor& executor)
      : socket_(executor), lookup_done_(executor), timer_(executor) {}

  bool Take(UniqueFd accepted) {
    error_code error;
    socket_.assign(tcp::v4(), accepted.get(), error);
    if (error) return false;
    accepted.Release();
    socket_.set_option(tcp::no_delay(true), error);
    return true;
  }

  Task<TransportResult> Resolve(std::string host, NameResolver resolver,
                                std::vector<std::string>* addresses) override {
    absl::StatusOr<NameLookup> lookup = StartNameLookup(std::move(host), std::move(resolver));
    if (!lookup.ok()) co_return Failure(Kind::kLookup, MessageOf(lookup.status()));
    error_code error;
    lookup_done_.assign(lookup->done.get(), error);
    if (error) co_return Outcome(Kind::kLookup, error);
    lookup->done.Release();
    co_await lookup_done_.async_wait(asio::posix::descriptor_base::wait_read, Into(error));
    if (TransportResult failure = Outcome(Kind::kLookup, error)) co_return failure;
    Close();
    absl::StatusOr<std::vector<std::string>> found = lookup->addresses.get();
    if (!found.ok()) co_return Failure(Kind::kLookup, MessageOf(found.status()));
    *addresses = *std::move(found);
    co_return std::nullopt;
  }

  Task<TransportResult> Open(const BaseUrl* url, const HttpOptions* options) override {
    std::vector<std::string> addresses;
    if (!options->addresses.empty()) {
      addresses = options->addresses;
    } else if (IsIpAddress(url->host)) {
      addresses.push_back(url->host);
    } else if (url->IsLoopback()) {
      // Plain HTTP is allowed to this name, so no name server may say that it lies elsewhere.
      addresses.emplace_back("::1");
      addresses.emplace_back("127.0.0.1");
    } else {
      SetDeadline(options->connect_timeout);
      TransportResult failure = co_await Resolve(url->host, options->resolver, &addresses);
      if (failure) co_return failure;
    }
    TransportResult failure = Failure(Kind::kLookup, "it has no address");
    for (const std::string& address : addresses) {
      SetDeadline(options->connect_timeout);
      failure = co_await Connect(address, url->port);
      if (!failure || cancelled_) break;
    }
    co_return failure;
  }

  Task<TransportResult> StartTls(std::string host, const TrustStore* trust) override {
    if (!tls_context_) {
      absl::StatusOr<TlsContext> native = MakeTlsContext(*trust);
      if (!native.ok()) co_return Failure(Kind::kTrustStore, MessageOf(native.status()));
      tls_context_.emplace(native->release());
    }
    if (tls_) {
      inner_tls_ = std::make_unique<InnerTls>(*tls_, *tls_context_);
    } else {
      tls_ = std::make_unique<Tls>(socket_, *tls_context_);
    }
    SSL* session = inner_tls_ ? inner_tls_->native_handle() : tls_->native_handle();
    if (!ExpectHost(session, host)) {
      co_return Failure(Kind::kCertificate, "no certificate can have this host name");
    }
    error_code error;
    co_await ShakeHands(error);
    const std::string problem = CertificateProblem(session);
    if (!problem.empty()) co_return Failure(Kind::kCertificate, problem);
    const bool by_tls = error.category() == asio::error::get_ssl_category();
    co_return Outcome(by_tls ? Kind::kHandshake : Kind::kConnect, error);
  }

  Task<TransportResult> AcceptTls(SSL_CTX* context) override {
    if (tls_ || SSL_CTX_up_ref(context) != 1) co_return Failure(Kind::kHandshake, "no new session");
    tls_ = std::make_unique<Tls>(socket_, tls_context_.emplace(context));
    error_code error;
    co_await tls_->async_handshake(Tls::server, Into(error));
    co_return Outcome(Kind::kHandshake, error);
  }

  void SetDeadline(absl::Duration from_now) override {
    allowed_ = from_now;
    timed_out_ = false;
    timer_.expires_after(absl::ToChronoNanoseconds(from_now));
    // A handler that is already queued cannot be cancelled, so it checks that it is still wanted.
    timer_.async_wait([weak = weak_from_this(), serial = ++deadline_serial_](error_code error) {
      const auto self = weak.lock();
      if (error || self == nullptr || self->deadline_serial_ != serial) return;
      self->timed_out_ = true;
      self->Close();
    });
  }

  void ClearDeadline() override {
    ++deadline_serial_;
    timer_.cancel();
  }

  Task<TransportResult> Write(std::string_view bytes) override {
    error_code& error = write_error_;
    while (!bytes.empty() && !error) {
      const asio::const_buffer piece(bytes.data(), bytes.size());
      auto write = WriteSome(piece, error);
      bytes.remove_prefix(co_await std::move(write));
    }
    co_return Outcome(Kind::kCut, error);
  }

  Task<TransportResult> Read(std::string* buffer) override {
    error_code error;
    const asio::mutable_buffer space(chunk_.data(), chunk_.size());
    auto read = ReadSome(space, error);
    const size_t size = co_await std::move(read);
    buffer->append(chunk_.data(), size);
    // Many servers skip TLS's goodbye. The layers above tell a whole reply from a cut one.
    if (error == asio::error::eof || error == asio::ssl::error::stream_truncated) error.clear();
    co_return Outcome(Kind::kCut, error);
  }

  void EndWriting() override {
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  void Cancel() override {
    cancelled_ = true;
    Close();
  }

  bool IsQuiet() override {
    pollfd watched = {.fd = socket_.native_handle(), .events = POLLIN};
    return socket_.is_open() && poll(&watched, 1, 0) == 0;
  }

 private:
  using Tls = asio::ssl::stream<tcp::socket&>;
  using InnerTls = asio::ssl::stream<Tls&>;

  // These three act on the innermost stream.
  Task<void> ShakeHands(error_code& error) {
    if (inner_tls_) return inner_tls_->async_handshake(InnerTls::client, Into(error));
    return tls_->async_handshake(Tls::client, Into(error));
  }

  Task<size_t> WriteSome(const asio::const_buffer& piece, error_code& error) {
    if (inner_tls_) return inner_tls_->async_write_some(piece, Into(error));
    if (tls_) return tls_->async_write_some(piece, Into(error));
    return socket_.async_write_some(piece, Into(error));
  }

  Task<size_t> ReadSome(const asio::mutable_buffer& space, error_code& error) {
    if (inner_tls_) return inner_tls_->async_read_some(space, Into(error));
    if (tls_) return tls_->async_read_some(space, Into(error));
    return socket_.async_read_some(space, Into(error));
  }

  Task<TransportResult> Connect(std::string address, uint16_t port) {
    Close();
    error_code error;
    const tcp::endpoint peer(asio::ip::make_address(address, error), port);
    if (error) co_return Outcome(Kind::kLookup, error);
    // Asio's own sockets would be inherited by the programs that this process starts.
    UniqueFd fd(socket(peer.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!fd.valid()) co_return Failure(Kind::kConnect, std::strerror(errno));
    socket_.assign(peer.protocol(), fd.get(), error);
    if (error) co_return Outcome(Kind::kConnect, error);
    fd.Release();
    co_await socket_.async_connect(peer, Into(error));
    if (!error) socket_.set_option(tcp::no_delay(true), error);
    co_return Outcome(Kind::kConnect, error);
  }

  void Close() {
    error_code ignored;
    socket_.close(ignored);
    lookup_done_.close(ignored);
  }

  TransportResult Failure(Kind kind, std::string_view detail) const {
    return TransportError{cancelled_ ? Kind::kCancelled : kind, std::string(detail)};
  }

  TransportResult Outcome(Kind kind, const error_code& error) const {
    if (timed_out_) {
      return Failure(kind == Kind::kCut ? Kind::kSilent : kind,
                     Cat("timed out after ", absl::FormatDuration(allowed_)));
    }
    return error || cancelled_ ? Failure(kind, error.message()) : std::nullopt;
  }

  tcp::socket socket_;
  std::optional<asio::ssl::context> tls_context_;
  std::unique_ptr<Tls> tls_;
  std::unique_ptr<InnerTls> inner_tls_;
  asio::posix::stream_descriptor lookup_done_;
  asio::steady_timer timer_;
  absl::Duration allowed_;
  uint64_t deadline_serial_ = 0;
  bool timed_out_ = false;
  bool cancelled_ = false;
  // Kept, because after a failed write Asio would wait for an event that has already come.
  error_code write_error_;
  std::array<char, size_t{4} << 10> chunk_{};
};

}  // namespace

std::shared_ptr<Connection> Connection::Adopt(const asio::any_io_executor& executor,
                                              UniqueFd socket) {
  auto connection = std::make_shared<SocketConnection>(executor);
  return connection->Take(std::move(socket)) ? connection : nullptr;
}

std::shared_ptr<Connection> Connection::Create(const asio::any_io_executor& executor) {
  return std::make_shared<SocketConnection>(executor);
}

}  // namespace transom
