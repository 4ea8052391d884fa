#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace transom {

// The length of the valid UTF-8 character that `text` starts with, or 0.
size_t Utf8CharacterLength(std::string_view text);
bool IsValidUtf8(std::string_view text);

// Valid UTF-8 with no NUL: every other byte is written as \xNN.
std::string ToValidUtf8(std::string_view bytes);

// At most `max_bytes` from one end, cut between characters.
std::string_view Utf8Prefix(std::string_view text, size_t max_bytes);
std::string_view Utf8Suffix(std::string_view text, size_t max_bytes);

// How many bytes at the end are a character that the next chunk of a stream may complete.
size_t IncompleteUtf8Tail(std::string_view text);

// Text that cannot act on a terminal: control and bidirectional characters and invalid bytes are
// written as escapes. Newlines and tabs stay.
std::string TerminalSafe(std::string_view bytes);

// As TerminalSafe, on one line, and cut to about `max_bytes` with "..." at the end.
std::string OneLine(std::string_view bytes, size_t max_bytes = std::string_view::npos);

// "512 bytes", "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

// "1 file", "2 files".
std::string Count(uint64_t number, std::string_view noun);

}  // namespace transom
