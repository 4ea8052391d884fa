// The only file that includes Beast, and only its parser.
#include "controller/gateway/response_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <limits>

#include "absl/strings/ascii.h"

namespace transom {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;
using beast::error_code;

constexpr uint32_t kMaxHeadBytes = uint32_t{64} << 10;

}  // namespace

class ResponseParser::Impl final : public http::basic_parser</*isRequest=*/false> {
 public:
  Impl(ResponseSink* sink, bool has_no_body) : sink_(sink) {
    skip(has_no_body);
    header_limit(kMaxHeadBytes);
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  bool interim() const { return head_.status < 200; }
  bool body_started() const { return body_started_; }
  bool sink_satisfied() const { return sink_satisfied_; }

 private:
  void on_response_impl(int status, beast::string_view /*reason*/, int /*version*/,
                        error_code& /*error*/) override {
    head_.status = status;
  }

  void on_field_impl(http::field /*field*/, beast::string_view name, beast::string_view value,
                     error_code& /*error*/) override {
    head_.headers[absl::AsciiStrToLower(std::string(name))] = value;
  }

  void on_header_impl(error_code& /*error*/) override {
    if (!interim()) sink_->OnHead(head_);
  }

  size_t on_body_impl(beast::string_view bytes, error_code& /*error*/) override {
    body_started_ = true;
    if (!interim() && !sink_satisfied_) sink_satisfied_ = !sink_->OnBody(bytes);
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remaining*/, beast::string_view bytes,
                            error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_request_impl(http::verb /*verb*/, beast::string_view /*method*/,
                       beast::string_view /*target*/, int /*version*/,
                       error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, beast::string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  ResponseSink* sink_;
  HttpHead head_;
  bool body_started_ = false;
  bool sink_satisfied_ = false;
};

ResponseParser::ResponseParser(ResponseSink* sink, bool has_no_body)
    : sink_(sink), has_no_body_(has_no_body), impl_(std::make_unique<Impl>(sink, has_no_body)) {}

ResponseParser::~ResponseParser() = default;

absl::Status ResponseParser::Consume(std::string& buffer) {
  boost::asio::const_buffer rest(buffer.data(), buffer.size());
  error_code error;
  while (rest.size() > 0 && !error && !impl_->is_done()) {
    rest += impl_->put(rest, error);
    if (impl_->is_done() && impl_->interim()) impl_ = std::make_unique<Impl>(sink_, has_no_body_);
  }
  buffer.erase(0, buffer.size() - rest.size());
  // Beast bounds the head, but not a chunk's size line or the trailer.
  if (error == http::error::need_more && buffer.size() > kMaxHeadBytes) {
    error = http::error::header_limit;
  }
  if (error && error != http::error::need_more) return absl::DataLossError(error.message());
  return absl::OkStatus();
}

void ResponseParser::ConsumeEnd() {
  error_code shown_by_done;
  if (impl_->is_header_done() && impl_->need_eof()) impl_->put_eof(shown_by_done);
}

bool ResponseParser::done() const { return impl_->is_done(); }
bool ResponseParser::keep_alive() const { return done() && impl_->keep_alive(); }
bool ResponseParser::body_started() const { return impl_->body_started(); }
bool ResponseParser::sink_satisfied() const { return impl_->sink_satisfied(); }

}  // namespace transom
