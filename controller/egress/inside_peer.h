#pragma once

#include <memory>
#include <string>

#include "controller/gateway/connection.h"

namespace transom {

// All of it is hostile. Its method, target and headers hold no line break.
struct InsideRequest {
  std::string method;
  std::string target;
  HttpHeaders headers;  // Repeated ones are joined with ", ".
  std::string body;

  std::string_view Header(std::string_view name) const;  // Empty when absent.
};

// The server's side of HTTP/1.1, on one connection from inside a sandbox. Each false means that
// the connection is of no more use.
class InsidePeer {
 public:
  explicit InsidePeer(std::shared_ptr<Connection> connection);
  ~InsidePeer();

  enum class Arrival { kRequest, kEnd, kMalformed };
  // Reads as far as the next request's body, unless the last exchange was the connection's last.
  Task<Arrival> ReadHead();
  // False past `max_bytes` too, and then an answer can still be sent.
  Task<bool> ReadBody(size_t max_bytes);
  InsideRequest& request();

  // `headers` say nothing of the body's length, unless it is the answer to a HEAD.
  Task<bool> Answer(int status, HttpHeaders headers, std::string body);

  // An answer in parts, which these only format. Without its ending, the peer knows it was cut.
  std::string FormatHead(int status, const HttpHeaders& headers);
  std::string FormatPiece(std::string_view bytes) const;
  std::string FormatEnding();

  // For a tunnel.
  Connection& connection() const { return *connection_; }
  std::string TakeUnread() { return std::exchange(unread_, {}); }
  void StartAfresh() { goes_on_ = true; }  // Requests follow inside it.

  // Closing with bytes unread sends a reset, which can cost the peer its answer.
  Task<void> Part();

 private:
  class Parser;

  Task<bool> ReadUntil(bool whole);

  std::shared_ptr<Connection> connection_;
  std::unique_ptr<Parser> parser_;
  std::string unread_;
  bool has_body_ = true;  // Of the answer.
  bool goes_on_ = true;
};

}  // namespace transom
