#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <thread>

#include "common/screen_filter.h"
#include "common/unique_fd.h"
#include "controller/cli/lent_terminal.h"
#include "controller/cli/terminal.h"
#include "controller/sandbox/sandbox.h"

namespace transom::cli {

// Connects an executed command to this process's own streams, by copying: the sandbox never holds a
// descriptor of the host's. A terminal gets control characters as escapes, anything else exact
// bytes.
class StandardStreams final : public CommandStreams {
 public:
  // With `discard_output`, only the record keeps it.
  StandardStreams(asio::any_io_executor executor, Terminal out, Terminal err, bool discard_output);
  ~StandardStreams() override;

  // If input and output are a terminal, the command gets one too: it reads every key but Ctrl-],
  // which stops the run, and draws through a ScreenFilter.
  void OfferTerminal();

  runner::Execute::Input input_kind() const override;
  void RequestInput(std::function<void(std::string)> deliver) override;
  Task<bool> Write(int stream, std::string bytes) override;
  void Abandon() override;
  runner::WindowSize LendTerminal(const ResizeHandler& on_resize) override;
  void TakeTerminalBack() override;

  // An error if output was lost for any reason but a reader that left.
  const absl::Status& write_status() const { return write_status_; }

 private:
  bool WriteNow(int stream, std::string bytes);

  asio::any_io_executor executor_;
  std::array<Terminal, 2> outputs_;
  std::array<std::string, 2> split_characters_;
  bool discard_output_;
  std::optional<ScreenFilter> screen_;
  std::optional<LentTerminal> lent_;
  absl::Status write_status_;
  UniqueFd quit_;
  std::atomic<bool> reading_ = false;
  std::thread reader_;
};

}  // namespace transom::cli
