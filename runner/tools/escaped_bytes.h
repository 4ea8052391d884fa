#pragma once

#include <bitset>
#include <string>
#include <string_view>

namespace transom::runner {

// Results show a byte that is not UTF-8 as \xNN, and a model can send it back in no other way.
// This undoes the escapes, but only those seen in text that was to be found in the file: any other
// is likely to be source code.
class EscapedBytes {
 public:
  void Learn(std::string_view old_text);
  bool any() const { return seen_.any(); }
  std::string Decode(std::string_view text) const;

 private:
  std::bitset<256> seen_;
};

}  // namespace transom::runner
