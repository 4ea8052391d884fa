#pragma once

#include <set>
#include <string>
#include <string_view>

namespace transom {

// Lets a hostile program draw on a terminal, and nothing else. It keeps text, colours, cursor
// moves, erasing and the usual input modes. It drops every other sequence: those that set the
// clipboard or the title, move the window, load files, or make the terminal type back a text that
// the program chose.
class ScreenFilter {
 public:
  // A sequence or a character may be split between calls.
  std::string Pass(std::string_view bytes);

  // Puts the terminal back as a shell expects it.
  std::string Undoing() const;

 private:
  enum class State { kText, kEscape, kControlSequence, kString };

  void Take(char byte, std::string& safe);
  void EndEscape(char last, std::string& safe);
  bool AllowsControlSequence(char last);
  void FlushText(size_t held_bytes, std::string& safe);

  State state_ = State::kText;
  std::string text_;
  std::string sequence_;  // What has come between its introducer and its last byte.
  std::set<int> changed_modes_;
};

}  // namespace transom
