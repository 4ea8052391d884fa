#include "controller/egress/inside_peer.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace transom {
namespace {

namespace beast = boost::beast;
using beast::error_code;

constexpr uint32_t kMaxInsideHeadBytes = uint32_t{64} << 10;

}  // namespace

class InsidePeer::Parser final : public beast::http::basic_parser</*isRequest=*/true> {
 public:
  Parser() {
    header_limit(kMaxInsideHeadBytes);
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  InsideRequest request;
  size_t max_body_bytes = 0;
  bool takes_chunks = false;

 private:
  void on_request_impl(beast::http::verb /*verb*/, beast::string_view method,
                       beast::string_view target, int version, error_code& /*error*/) override {
    request.method = method;
    request.target = target;
    takes_chunks = version >= 11;
  }

  void on_field_impl(beast::http::field /*field*/, beast::string_view name,
                     beast::string_view value, error_code& error) override {
    if (value.find_first_of("\r\n") != beast::string_view::npos)
      error = beast::http::error::bad_value;
    std::string& all = request.headers[absl::AsciiStrToLower(std::string(name))];
    all.append(all.empty() ? "" : ", ").append(value);
  }

  size_t on_body_impl(beast::string_view bytes, error_code& error) override {
    request.body.append(bytes);
    if (request.body.size() > max_body_bytes) error = beast::http::error::body_limit;
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remaining*/, beast::string_view bytes,
                            error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int /*status*/, beast::string_view /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, beast::string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
};

std::string_view InsideRequest::Header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

InsidePeer::InsidePeer(std::shared_ptr<Connection> connection)
    : connection_(std::move(connection)), parser_(std::make_unique<Parser>()) {}

InsidePeer::~InsidePeer() = default;

InsideRequest& InsidePeer::request() { return parser_->request; }

Task<bool> InsidePeer::ReadUntil(bool whole) {
  while (!(whole ? parser_->is_done() : parser_->is_header_done())) {
    error_code error = beast::http::error::need_more;
    if (!unread_.empty()) unread_.erase(0, parser_->put(asio::buffer(unread_), error));
    if (!error) continue;
    // Beast bounds the head, but not a chunk's size line or the trailer.
    const size_t had = unread_.size();
    if (error != beast::http::error::need_more || had > kMaxInsideHeadBytes) co_return false;
    const TransportResult failure = co_await connection_->Read(&unread_);
    if (failure || unread_.size() == had) co_return false;
  }
  co_return true;
}

Task<InsidePeer::Arrival> InsidePeer::ReadHead() {
  if (!std::exchange(goes_on_, false)) co_return Arrival::kEnd;
  parser_ = std::make_unique<Parser>();
  const bool has_head = co_await ReadUntil(/*whole=*/false);
  if (has_head) co_return Arrival::kRequest;
  co_return parser_->got_some() ? Arrival::kMalformed : Arrival::kEnd;
}

Task<bool> InsidePeer::ReadBody(size_t max_bytes) {
  parser_->max_body_bytes = max_bytes;
  if (!parser_->is_done() &&
      absl::EqualsIgnoreCase(ToAbsl(request().Header("expect")), "100-continue")) {
    co_await connection_->Write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  co_return co_await ReadUntil(/*whole=*/true);
}

std::string InsidePeer::FormatHead(int status, const HttpHeaders& headers) {
  has_body_ = request().method != "HEAD" && status != 204 && status != 304;
  const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(status));
  std::string head = Cat("HTTP/1.1 ", status, " ", std::string(reason), "\r\n");
  for (const auto& [name, value] : headers) head += Cat(name, ": ", value, "\r\n");
  if (has_body_ && parser_->takes_chunks) head += "transfer-encoding: chunked\r\n";
  const bool keeps = parser_->is_done() && parser_->takes_chunks && parser_->keep_alive();
  return Cat(head, keeps ? "" : "connection: close\r\n", "\r\n");
}

std::string InsidePeer::FormatPiece(std::string_view bytes) const {
  if (!has_body_ || bytes.empty()) return "";
  if (!parser_->takes_chunks) return std::string(bytes);
  return Cat(absl::Hex(bytes.size()), "\r\n", bytes, "\r\n");
}

std::string InsidePeer::FormatEnding() {
  goes_on_ = parser_->is_done() && parser_->takes_chunks && parser_->keep_alive();
  return has_body_ && parser_->takes_chunks ? "0\r\n\r\n" : "";
}

Task<bool> InsidePeer::Answer(int status, HttpHeaders headers, std::string body) {
  std::string whole = FormatHead(status, headers);
  whole += FormatPiece(body);
  whole += FormatEnding();
  const TransportResult failure = co_await connection_->Write(whole);
  co_return !failure;
}

Task<void> InsidePeer::Part() {
  connection_->SetDeadline(absl::Seconds(2));
  connection_->EndWriting();
  for (bool has_more = true; has_more;) {
    unread_.clear();
    const TransportResult failure = co_await connection_->Read(&unread_);
    has_more = !failure && !unread_.empty();
  }
}

}  // namespace transom
