#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace transom {

// One pattern over the bytes of a relative path, as git reads it: `*`, `?`, `[a-z]`, `[[:alpha:]]`,
// backslash escapes, and `**` as a whole component. A match takes at most pattern length times path
// length.
class Glob {
 public:
  // Nothing for an unclosed `[`, an unknown class name or a final backslash.
  static std::optional<Glob> Compile(std::string_view pattern);

  // `path` is normalised and not empty.
  bool Matches(std::string_view path) const;

  // What the last component of every match ends with, and whether that is all of it.
  struct Ending {
    std::string text;
    bool is_whole_name = false;
  };
  Ending FixedEnding() const;

 private:
  struct Token {
    enum class Kind : uint8_t { kByte, kAnyByte, kClass, kStar };
    Kind kind = Kind::kByte;
    uint32_t value = 0;  // The byte, or an index into classes_.
  };
  struct Component {
    std::vector<Token> tokens;
    bool spans_folders = false;  // Stands for any number of components. Never the last one.
  };

  void AddStars(std::string_view& pattern);
  bool Accepts(const Token& token, unsigned char byte) const;
  bool MatchesName(const std::vector<Token>& tokens, std::string_view name) const;

  std::vector<Component> components_;
  std::vector<std::bitset<256>> classes_;
};

}  // namespace transom
