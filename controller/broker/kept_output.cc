#include "controller/broker/kept_output.h"

#include <algorithm>

#include "absl/strings/str_replace.h"

namespace transom {
namespace {

// Every check's two outputs are in the run's record, which one message must be able to carry.
constexpr uint64_t kMostKeptOutput = uint64_t{32} << 10;

}  // namespace

KeptOutput::KeptOutput(uint64_t limit)
    : limit_(std::min(limit, kMostKeptOutput)), gathered_(limit_ + kMostKeptOutput) {}

Task<absl::Status> KeptOutput::Take(std::string bytes) {
  gathered_.Append(bytes);
  co_return absl::OkStatus();
}

std::string KeptOutput::Kept(const Redactor& redactor) const {
  constexpr size_t kRoomForCount = 20;
  const HeadTail::Excerpt wide = gathered_.Render();
  HeadTail kept(limit_ - kRoomForCount);
  kept.Append(redactor.Text(wide.text));
  HeadTail::Excerpt narrow = kept.Render();
  if (wide.dropped_bytes == 0) return std::move(narrow.text);
  const uint64_t dropped =
      wide.dropped_bytes + narrow.dropped_bytes - DroppedMarker(wide.dropped_bytes).size();
  return absl::StrReplaceAll(narrow.text,
                             {{DroppedMarker(narrow.dropped_bytes), DroppedMarker(dropped)}});
}

}  // namespace transom
