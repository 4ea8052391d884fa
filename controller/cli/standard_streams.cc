#include "controller/cli/standard_streams.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include <boost/asio/post.hpp>
#include <optional>

#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "controller/async/offload.h"
#include "controller/cli/quittable_io.h"

namespace transom::cli {

StandardStreams::StandardStreams(asio::any_io_executor executor, Terminal out, Terminal err,
                                 bool discard_output)
    : executor_(std::move(executor)),
      outputs_{out, err},
      discard_output_(discard_output),
      quit_(eventfd(0, EFD_CLOEXEC)) {}

StandardStreams::~StandardStreams() {
  Abandon();
  if (reader_.joinable()) reader_.join();
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].Print(split_characters_[i]);
}

void StandardStreams::Abandon() {
  eventfd_write(quit_.get(), 1);
  lent_.reset();  // Now, since a second signal ends the process.
}

void StandardStreams::OfferTerminal() {
  if (isatty(STDIN_FILENO) == 1 && outputs_[0].is_terminal()) screen_.emplace();
}

runner::WindowSize StandardStreams::LendTerminal(const ResizeHandler& on_resize) {
  outputs_[1].PrintLine("transom: the agent has the terminal. Ctrl-] stops it and keeps its diff.",
                        Style::kDim);
  lent_.emplace(executor_, on_resize);
  return LentTerminal::Size();
}

void StandardStreams::TakeTerminalBack() {
  if (screen_) WriteUnlessQuit(STDOUT_FILENO, screen_->Undoing(), quit_.get());
  lent_.reset();
}

runner::Execute::Input StandardStreams::input_kind() const {
  if (screen_) return runner::Execute::WHOLE_TERMINAL;
  if (isatty(STDIN_FILENO) == 1) return runner::Execute::TERMINAL;
  struct stat input{};
  struct stat null{};
  const bool is_null = fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
                       S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
  return is_null ? runner::Execute::NONE : runner::Execute::PIPE;
}

void StandardStreams::RequestInput(std::function<void(std::string)> deliver) {
  if (screen_) {
    if (lent_) lent_->RequestKeys(std::move(deliver));
    return;
  }
  // An honest runner asks only after the last chunk arrived, so a read is never under way here.
  if (reading_) return;
  if (reader_.joinable()) reader_.join();
  reading_ = true;
  reader_ = std::thread([this, deliver = std::move(deliver)] {
    std::optional<std::string> bytes = ReadUnlessQuit(quit_.get());
    reading_ = false;
    if (bytes) asio::post(executor_, [deliver, chunk = *std::move(bytes)] { deliver(chunk); });
  });
}

bool StandardStreams::WriteNow(int stream, std::string bytes) {
  const Terminal& output = outputs_[stream - 1];
  if (screen_ && stream == STDOUT_FILENO) {
    bytes = screen_->Pass(bytes);
  } else if (output.is_terminal()) {
    std::string& held = split_characters_[stream - 1];
    bytes.insert(0, held);
    held = bytes.substr(bytes.size() - IncompleteUtf8Tail(bytes));
    bytes.resize(bytes.size() - held.size());
    // A progress bar becomes lines, so that it can overwrite nothing.
    bytes = TerminalSafe(absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}}));
  }
  const int error = WriteUnlessQuit(stream, bytes, quit_.get());
  if (error != 0 && error != EPIPE) {
    write_status_.Update(ErrnoError(error, "cannot write the command's output"));
  }
  return error == 0;
}

Task<bool> StandardStreams::Write(int stream, std::string bytes) {
  if (discard_output_) co_return true;
  // A slow reader must not hold up the time-out or Ctrl-C.
  const auto write = [&] { return WriteNow(stream, std::move(bytes)); };
  co_return co_await Offload(write);
}

}  // namespace transom::cli
