#include "controller/gateway/sse_parser.h"

#include <utility>

#include "common/text.h"

namespace transom {

absl::StatusOr<std::vector<SseEvent>> SseParser::Feed(std::string_view bytes) {
  std::vector<SseEvent> events;
  while (!bytes.empty()) {
    if (std::exchange(after_carriage_return_, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const size_t end = bytes.find_first_of("\r\n");
    const std::string_view piece = bytes.substr(0, end);
    if (event_.data.size() + line_.size() + piece.size() > max_event_bytes_) {
      return absl::OutOfRangeError(Cat("an event is larger than ", FormatBytes(max_event_bytes_)));
    }
    line_ += piece;
    if (end == std::string_view::npos) break;
    after_carriage_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    if (!line_.empty()) {
      ReadField();
    } else if (std::optional<SseEvent> event = TakeEvent()) {
      events.push_back(*std::move(event));
    }
  }
  return events;
}

std::optional<SseEvent> SseParser::Finish() {
  ReadField();
  return TakeEvent();
}

void SseParser::ReadField() {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view line = line_;
  if (std::exchange(first_line_, false) && line.starts_with(kByteOrderMark)) {
    line.remove_prefix(kByteOrderMark.size());
  }
  const size_t colon = line.find(':');
  const std::string_view field = line.substr(0, colon);
  std::string_view value = colon == std::string_view::npos ? "" : line.substr(colon + 1);
  if (value.starts_with(' ')) value.remove_prefix(1);

  if (field == "event") event_.name = value;
  // Some builds of llama.cpp report a failure in a field of their own.
  if (field == "error") event_.name = field;
  if (field == "data" || field == "error") event_.data.append(value).push_back('\n');
  line_.clear();
}

std::optional<SseEvent> SseParser::TakeEvent() {
  SseEvent event = std::exchange(event_, {});
  if (event.data.empty()) return std::nullopt;
  event.data.pop_back();
  return event;
}

}  // namespace transom
