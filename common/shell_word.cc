#include "common/shell_word.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/status.h"

namespace transom {

std::string ShellWord(const std::string& word) {
  constexpr std::string_view kSafe = "%+,-./:=@_";
  const bool plain = !word.empty() && std::ranges::all_of(word, [kSafe](char letter) {
    return absl::ascii_isalnum(letter) || kSafe.find(letter) != std::string_view::npos;
  });
  return plain ? word : Cat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace transom
