#pragma once

#include <memory>
#include <string>

#include "common/status.h"
#include "controller/gateway/http.h"

namespace transom {

// Reads one HTTP/1.1 response, skipping interim ones, and hands it to a sink as it arrives.
class ResponseParser {
 public:
  explicit ResponseParser(ResponseSink* sink, bool has_no_body = false);
  ~ResponseParser();

  // Takes what it can from the front of `buffer`, and bounds what it leaves.
  absl::Status Consume(std::string& buffer);

  // The peer closed the stream, which is how a body with no stated length ends.
  void ConsumeEnd();

  bool done() const;
  bool keep_alive() const;
  bool body_started() const;
  bool sink_satisfied() const;  // The rest of the body is being dropped.

 private:
  class Impl;
  ResponseSink* sink_;
  bool has_no_body_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace transom
