#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "common/unique_fd.h"
#include "controller/async/task.h"
#include "controller/gateway/base_url.h"
#include "controller/gateway/http.h"

namespace transom {

// Nothing on success.
using TransportResult = std::optional<TransportError>;

// A TCP or TLS byte stream whose every wait has a deadline and can be cancelled.
class Connection {
 public:
  static std::shared_ptr<Connection> Create(const asio::any_io_executor& executor);
  // For a TCP connection that was accepted. Null if it cannot be watched.
  static std::shared_ptr<Connection> Adopt(const asio::any_io_executor& executor, UniqueFd socket);

  virtual ~Connection() = default;

  // Only looks the name up.
  virtual Task<TransportResult> Resolve(std::string host, NameResolver resolver,
                                        std::vector<std::string>* addresses) = 0;

  // Makes the TCP connection.
  virtual Task<TransportResult> Open(const BaseUrl* url, const HttpOptions* options) = 0;

  // Twice at most: with a proxy, and then with the server at the end of its tunnel.
  virtual Task<TransportResult> StartTls(std::string host, const TrustStore* trust) = 0;

  // As the server. `context` is shared.
  virtual Task<TransportResult> AcceptTls(ssl_ctx_st* context) = 0;

  // Bounds all reads and writes from now until the next call of either.
  virtual void SetDeadline(absl::Duration from_now) = 0;
  virtual void ClearDeadline() = 0;

  virtual Task<TransportResult> Write(std::string_view bytes) = 0;

  // Appends to `buffer`; success with nothing appended is the end of the stream.
  virtual Task<TransportResult> Read(std::string* buffer) = 0;

  // Without TLS: the peer reads the end of the stream.
  virtual void EndWriting() = 0;

  // Fails the operation in progress and every later one with kCancelled.
  virtual void Cancel() = 0;

  // Whether it is open and the peer has sent nothing, not even a goodbye.
  virtual bool IsQuiet() = 0;
};

}  // namespace transom
