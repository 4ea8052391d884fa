#include "runner/tools/block_reader.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/patch/lines.h"
#include "runner/tools/messages.h"

namespace transom::runner {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr size_t kBinaryTestBytes = 8000;

}  // namespace

absl::StatusOr<std::string_view> BlockReader::Next() {
  buffer_.erase(0, handed_out_);
  std::array<char, kReadBytes> chunk;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd_, chunk.data(), chunk.size()));
    if (count < 0) return FileFailure("read", path_, errno);
    std::string_view fresh(chunk.data(), count);

    if (!std::exchange(started_, true)) {
      is_binary_ = fresh.substr(0, kBinaryTestBytes).find('\0') != std::string_view::npos;
      TakePrefix(fresh, kByteOrderMark);
    }
    buffer_.append(fresh);
    handed_out_ = buffer_.size();
    if (const size_t newline = fresh.rfind('\n'); newline != std::string_view::npos) {
      handed_out_ -= fresh.size() - newline - 1;
    } else if (count > 0 && buffer_.size() < kMaxLineBytes && !is_binary_) {
      continue;
    }
    return std::string_view(buffer_).substr(0, handed_out_);
  }
}

}  // namespace transom::runner
