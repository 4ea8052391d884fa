#pragma once

#include <string>
#include <string_view>

#include "controller/policy/environment.h"

namespace transom::cli {

enum class Style { kPlain, kBold, kDim, kRed, kGreen, kYellow, kCyan };

// Standard output or error, for a person. Whatever is printed is made safe for a terminal.
class Terminal {
 public:
  Terminal(int fd, const Environment& environment);

  bool is_terminal() const { return is_terminal_; }
  bool IsSameFile(const Terminal& other) const;

  const Terminal& Print(std::string_view text, Style style = Style::kPlain) const;
  void PrintLine(std::string_view text, Style style = Style::kPlain) const;

  // Exact bytes, for a program. False if they could not be written.
  bool WriteExact(std::string_view bytes) const;

  // Goes back to the start of a cleared line.
  void EraseLine() const;

 private:
  int fd_;
  bool is_terminal_;
  bool has_colour_;
};

}  // namespace transom::cli
