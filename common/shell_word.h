#pragma once

#include <string>

namespace transom {

// `word` as a shell would read it back: as it is if that is safe, and otherwise in quotes.
std::string ShellWord(const std::string& word);

}  // namespace transom
