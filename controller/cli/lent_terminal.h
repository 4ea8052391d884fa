#pragma once

#include <termios.h>

#include <memory>

#include "controller/sandbox/sandbox.h"

namespace transom::cli {

// While it lives, the terminal on standard input passes every key and every output byte as it is.
class LentTerminal {
 public:
  LentTerminal(const asio::any_io_executor& executor, CommandStreams::ResizeHandler on_resize);
  LentTerminal(const LentTerminal&) = delete;
  LentTerminal& operator=(const LentTerminal&) = delete;
  // Drops unread input, which may be the terminal's answer to the program and is not for a shell.
  ~LentTerminal();

  static runner::WindowSize Size();

 private:
  struct Watch;

  termios before_{};
  bool is_raw_ = false;
  std::shared_ptr<Watch> watch_;
};

}  // namespace transom::cli
