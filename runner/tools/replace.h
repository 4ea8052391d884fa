#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace transom::runner {

// The places where a text occurs in a file's bytes, and their replacement. A newline in the text
// stands for either line ending, unless the text has carriage returns and occurs just so.
class Occurrences {
 public:
  // `content` must outlive this. `text` is not empty.
  Occurrences(std::string_view content, std::string_view text);

  // How many there are that do not overlap.
  size_t count() const { return starts_.size(); }
  bool is_unique() const { return count() == 1 && !overlapped_; }
  bool reaches_end() const { return !ends_.empty() && ends_.back() == content_.size(); }

  // The lines on which the first few start, as "line 3" or "lines 3, 8".
  std::string DescribeLines() const;

  // Replaces them all. New lines end as the lines that they replace do, and no byte outside an
  // occurrence changes. It stops early once past `max_bytes`.
  std::string ReplaceWith(std::string_view replacement, size_t max_bytes) const;

 private:
  void Find(std::string_view haystack, std::string_view needle);

  std::string_view content_;
  std::vector<size_t> starts_;
  std::vector<size_t> ends_;
  bool overlapped_ = false;
  bool spelled_out_ = false;      // The text gave the file's carriage returns itself.
  bool ignored_returns_ = false;  // It gave carriage returns that the file lacks.
};

}  // namespace transom::runner
