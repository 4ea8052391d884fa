#include "controller/cli/lent_terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include <boost/asio/signal_set.hpp>

namespace transom::cli {

struct LentTerminal::Watch : std::enable_shared_from_this<Watch> {
  Watch(const asio::any_io_executor& executor, CommandStreams::ResizeHandler handler)
      : signals(executor, SIGWINCH), on_resize(std::move(handler)) {}

  void Next() {
    signals.async_wait([weak = weak_from_this()](boost::system::error_code error, int /*signal*/) {
      const std::shared_ptr<Watch> watch = weak.lock();
      if (error || watch == nullptr) return;
      watch->on_resize(Size());
      watch->Next();
    });
  }

  asio::signal_set signals;
  CommandStreams::ResizeHandler on_resize;
};

LentTerminal::LentTerminal(const asio::any_io_executor& executor,
                           CommandStreams::ResizeHandler on_resize)
    : watch_(std::make_shared<Watch>(executor, std::move(on_resize))) {
  watch_->Next();
  if (tcgetattr(STDIN_FILENO, &before_) != 0) return;
  termios raw = before_;
  cfmakeraw(&raw);
  is_raw_ = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

LentTerminal::~LentTerminal() {
  if (!is_raw_) return;
  tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  tcflush(STDIN_FILENO, TCIFLUSH);
}

runner::WindowSize LentTerminal::Size() {
  winsize size{};
  const bool is_known =
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  runner::WindowSize window;
  window.set_rows(is_known ? size.ws_row : TerminalSize().rows);
  window.set_columns(is_known ? size.ws_col : TerminalSize().columns);
  return window;
}

}  // namespace transom::cli
