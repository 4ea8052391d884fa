#pragma once

#include <string>
#include <string_view>

#include "common/status.h"

namespace transom::runner {

// Reads a file of any size as blocks of whole lines, in bounded memory.
class BlockReader {
 public:
  // A longer line comes in several blocks.
  static constexpr size_t kMaxLineBytes = size_t{8} << 20;

  // `path` is for errors.
  BlockReader(int fd, std::string_view path) : fd_(fd), path_(path) {}

  // Empty at the end of the file, and valid until the next call. A byte order mark is left out.
  absl::StatusOr<std::string_view> Next();

  // After the first block: whether the file has a NUL near its start, which is git's test.
  bool is_binary() const { return is_binary_; }

 private:
  int fd_;
  std::string path_;
  std::string buffer_;
  size_t handed_out_ = 0;
  bool started_ = false;
  bool is_binary_ = false;
};

}  // namespace transom::runner
