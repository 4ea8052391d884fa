#pragma once

#include <optional>
#include <string>
#include <string_view>

// Blocking reads and writes that end once the descriptor `quit` can be read.
namespace transom::cli {

// Of standard input. Empty at its end, and nothing after `quit`.
std::optional<std::string> ReadUnlessQuit(int quit);

// Returns an errno, or 0.
int WriteUnlessQuit(int fd, std::string_view bytes, int quit);

}  // namespace transom::cli
