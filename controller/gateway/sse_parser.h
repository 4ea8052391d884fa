#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/status.h"

namespace transom {

struct SseEvent {
  std::string name;  // Empty when the server gave none.
  std::string data;

  bool operator==(const SseEvent&) const = default;
};

// Splits a stream of server-sent events, however its bytes are divided.
class SseParser {
 public:
  explicit SseParser(size_t max_event_bytes) : max_event_bytes_(max_event_bytes) {}

  // The events that `bytes` completes. Fails on one past the limit.
  absl::StatusOr<std::vector<SseEvent>> Feed(std::string_view bytes);

  // At the end of the stream: a last event that lacked its blank line.
  std::optional<SseEvent> Finish();

 private:
  void ReadField();
  std::optional<SseEvent> TakeEvent();

  size_t max_event_bytes_;
  std::string line_;
  SseEvent event_;
  bool first_line_ = true;
  bool after_carriage_return_ = false;
};

}  // namespace transom
