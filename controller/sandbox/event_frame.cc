#include "controller/sandbox/event_frame.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace transom {
namespace {

// An honest event has an id, a body, and each kind of limit at most twice.
constexpr int kMostEventFields = 64;

// Two bytes make an entry of a list, which takes tens of bytes once parsed. Counting comes first.
bool HasFewFields(std::string_view body) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(body.data()),
                                               static_cast<int>(body.size()));
  for (int fields = 0; fields <= kMostEventFields; ++fields) {
    const uint32_t tag = input.ReadTag();
    if (tag == 0) return input.ConsumedEntireMessage();
    if (!google::protobuf::internal::WireFormatLite::SkipField(&input, tag)) return false;
  }
  return false;
}

}  // namespace

absl::StatusOr<runner::Event> DecodeEvent(std::string_view body) {
  runner::Event event;
  if (HasFewFields(body) && event.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return event;
  }
  return absl::AbortedError("a broken frame");
}

}  // namespace transom
