#pragma once

#include <termios.h>

#include <memory>
#include <thread>

#include "common/unique_fd.h"
#include "controller/sandbox/sandbox.h"

namespace transom::cli {

// While it lives, the terminal on standard input passes every key and every output byte as it is.
// It is read all the time, so that Ctrl-] stops the run even if the program reads nothing.
class LentTerminal {
 public:
  LentTerminal(const asio::any_io_executor& executor, CommandStreams::ResizeHandler on_resize);
  LentTerminal(const LentTerminal&) = delete;
  LentTerminal& operator=(const LentTerminal&) = delete;
  // Drops unread input, which may be the terminal's answer to the program and is not for a shell.
  ~LentTerminal();

  static runner::WindowSize Size();

  // As CommandStreams::RequestInput.
  void RequestKeys(std::function<void(std::string)> deliver);

 private:
  struct Watch;

  void ReadKeys(const asio::any_io_executor& executor, const std::weak_ptr<Watch>& watch) const;

  termios before_{};
  bool is_raw_ = false;
  std::shared_ptr<Watch> watch_;
  UniqueFd quit_;
  std::thread reader_;
};

}  // namespace transom::cli
