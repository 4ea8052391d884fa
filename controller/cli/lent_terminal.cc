#include "controller/cli/lent_terminal.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>

#include "common/framing.h"
#include "controller/cli/quittable_io.h"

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

  void Take(const std::string& keys) {
    constexpr size_t kMostWaitingBytes = size_t{4} << 20;
    if (typed.size() < kMostWaitingBytes) typed += keys;
    Offer();
  }

  void Offer() {
    if (typed.empty() || deliver == nullptr) return;
    std::string keys = typed.substr(0, kChunkBytes);
    typed.erase(0, keys.size());
    std::exchange(deliver, nullptr)(std::move(keys));
  }

  std::string typed;
  std::function<void(std::string)> deliver;
  asio::signal_set signals;
  CommandStreams::ResizeHandler on_resize;
};

LentTerminal::LentTerminal(const asio::any_io_executor& executor,
                           CommandStreams::ResizeHandler on_resize)
    : watch_(std::make_shared<Watch>(executor, std::move(on_resize))),
      quit_(eventfd(0, EFD_CLOEXEC)) {
  watch_->Next();
  if (tcgetattr(STDIN_FILENO, &before_) != 0) return;
  termios raw = before_;
  cfmakeraw(&raw);
  is_raw_ = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
  reader_ = std::thread(&LentTerminal::ReadKeys, this, executor, std::weak_ptr(watch_));
}

void LentTerminal::ReadKeys(const asio::any_io_executor& executor,
                            const std::weak_ptr<Watch>& watch) const {
  constexpr char kStopKey = '\x1d';
  while (true) {
    std::string keys = ReadUnlessQuit(quit_.get()).value_or("");
    if (keys.empty()) return;
    if (keys.find(kStopKey) != std::string::npos) break;
    asio::post(executor, [watch, keys = std::move(keys)] {
      if (const std::shared_ptr<Watch> alive = watch.lock()) alive->Take(keys);
    });
  }
  kill(getpid(), SIGINT);
}

void LentTerminal::RequestKeys(std::function<void(std::string)> deliver) {
  watch_->deliver = std::move(deliver);
  asio::post(watch_->signals.get_executor(), [watch = std::weak_ptr(watch_)] {
    if (const std::shared_ptr<Watch> alive = watch.lock()) alive->Offer();
  });
}

LentTerminal::~LentTerminal() {
  eventfd_write(quit_.get(), 1);
  if (reader_.joinable()) reader_.join();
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
