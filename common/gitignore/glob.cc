#include "common/gitignore/glob.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"

namespace transom {
namespace {

using ByteSet = std::bitset<256>;
constexpr size_t kNone = std::string_view::npos;

// Git leaves out the vertical tab and the form feed.
bool IsGitSpace(unsigned char byte) {
  return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

struct NamedClass {
  std::string_view name;
  bool (*holds)(unsigned char);
};

constexpr auto kNamedClasses = std::to_array<NamedClass>({
    {"alnum", absl::ascii_isalnum},
    {"alpha", absl::ascii_isalpha},
    {"blank", absl::ascii_isblank},
    {"cntrl", absl::ascii_iscntrl},
    {"digit", absl::ascii_isdigit},
    {"graph", absl::ascii_isgraph},
    {"lower", absl::ascii_islower},
    {"print", absl::ascii_isprint},
    {"punct", absl::ascii_ispunct},
    {"space", IsGitSpace},
    {"upper", absl::ascii_isupper},
    {"xdigit", absl::ascii_isxdigit},
});

bool AddNamedClass(std::string_view name, ByteSet& set) {
  const auto* found = std::ranges::find(kNamedClasses, name, &NamedClass::name);
  if (found == kNamedClasses.end()) return false;
  for (unsigned char byte = 0; byte < 128; ++byte) {
    if (found->holds(byte)) set.set(byte);
  }
  return true;
}

// Takes one byte, and the backslash before it if there is one.
std::optional<unsigned char> TakeByte(std::string_view& pattern) {
  if (pattern.starts_with('\\')) pattern.remove_prefix(1);
  if (pattern.empty()) return std::nullopt;
  const unsigned char byte = pattern.front();
  pattern.remove_prefix(1);
  return byte;
}

// Takes "[:name:]" if the pattern starts with it, and gives the name.
std::optional<std::string_view> TakeClassName(std::string_view& pattern) {
  if (!pattern.starts_with("[:")) return std::nullopt;
  const size_t close = pattern.find(']');
  if (close == kNone || close < 3 || pattern[close - 1] != ':') return std::nullopt;
  const std::string_view name = pattern.substr(2, close - 3);
  pattern.remove_prefix(close + 1);
  return name;
}

// Takes what follows a `[`, up to and with its `]`.
std::optional<ByteSet> TakeClass(std::string_view& pattern) {
  const bool negated = pattern.starts_with('!') || pattern.starts_with('^');
  if (negated) pattern.remove_prefix(1);
  ByteSet set;
  // A `]` in first place is a member.
  for (bool first = true; first || !pattern.starts_with(']'); first = false) {
    if (const auto name = TakeClassName(pattern)) {
      if (!AddNamedClass(*name, set)) return std::nullopt;
      continue;
    }
    const auto low = TakeByte(pattern);
    if (!low) return std::nullopt;
    set.set(*low);
    if (!pattern.starts_with('-') || pattern.starts_with("-]")) continue;
    pattern.remove_prefix(1);
    const auto high = TakeByte(pattern);
    if (!high) return std::nullopt;
    for (unsigned byte = *low; byte <= *high; ++byte) set.set(byte);
  }
  pattern.remove_prefix(1);
  return negated ? ~set : set;
}

size_t EndOfComponent(std::string_view path, size_t start) {
  return std::min(path.find('/', start), path.size());
}

}  // namespace

std::optional<Glob> Glob::Compile(std::string_view pattern) {
  Glob glob;
  glob.components_.emplace_back();
  while (!pattern.empty()) {
    std::vector<Token>& tokens = glob.components_.back().tokens;
    if (pattern.starts_with('*')) {
      glob.AddStars(pattern);
    } else if (pattern.starts_with('?')) {
      pattern.remove_prefix(1);
      tokens.push_back({.kind = Token::Kind::kAnyByte});
    } else if (pattern.starts_with('[')) {
      pattern.remove_prefix(1);
      const auto set = TakeClass(pattern);
      if (!set) return std::nullopt;
      tokens.push_back({Token::Kind::kClass, static_cast<uint32_t>(glob.classes_.size())});
      glob.classes_.push_back(*set);
    } else if (const auto byte = TakeByte(pattern); !byte) {
      return std::nullopt;
    } else if (*byte == '/') {
      glob.components_.emplace_back();
    } else {
      tokens.push_back({Token::Kind::kByte, *byte});
    }
  }
  return glob;
}

void Glob::AddStars(std::string_view& pattern) {
  const size_t stars = std::min(pattern.find_first_not_of('*'), pattern.size());
  pattern.remove_prefix(stars);
  const bool ends_component =
      pattern.empty() || pattern.starts_with('/') || pattern.starts_with("\\/");
  if (stars > 1 && components_.back().tokens.empty() && ends_component) {
    components_.back().spans_folders = true;
    if (pattern.starts_with('/')) return;
    // Only "**/" may stand for no component at all; the other forms are "**/*".
    components_.emplace_back();
  }
  components_.back().tokens.push_back({.kind = Token::Kind::kStar});
}

bool Glob::Accepts(const Token& token, unsigned char byte) const {
  if (token.kind == Token::Kind::kByte) return token.value == byte;
  return token.kind == Token::Kind::kAnyByte || classes_[token.value][byte];
}

// Here and in Matches, a mismatch returns to the latest wildcard only: whatever an earlier one
// could still swallow, that one can too.
bool Glob::MatchesName(const std::vector<Token>& tokens, std::string_view name) const {
  size_t next = 0;
  size_t after_star = kNone;
  size_t star_end = 0;
  for (size_t position = 0; position < name.size();) {
    if (next < tokens.size() && tokens[next].kind == Token::Kind::kStar) {
      after_star = ++next;
      if (next == tokens.size()) return true;
      star_end = position;
    } else if (next < tokens.size() && Accepts(tokens[next], name[position])) {
      ++next;
      ++position;
    } else if (after_star == kNone) {
      return false;
    } else {
      next = after_star;
      position = ++star_end;
    }
  }
  if (next < tokens.size() && tokens[next].kind == Token::Kind::kStar) ++next;
  return next == tokens.size();
}

bool Glob::Matches(std::string_view path) const {
  size_t next = 0;
  size_t after_span = kNone;
  size_t span_end = 0;
  for (size_t start = 0; start < path.size();) {
    const size_t end = EndOfComponent(path, start);
    const bool has_next = next < components_.size();
    if (has_next && components_[next].spans_folders) {
      after_span = ++next;
      span_end = start;
    } else if (has_next && MatchesName(components_[next].tokens, path.substr(start, end - start))) {
      ++next;
      start = end + 1;
    } else if (after_span == kNone) {
      return false;
    } else {
      next = after_span;
      start = span_end = EndOfComponent(path, span_end) + 1;
    }
  }
  return next == components_.size();
}

Glob::Ending Glob::FixedEnding() const {
  Ending ending{.is_whole_name = true};
  for (const Token& token : components_.back().tokens) {
    if (token.kind == Token::Kind::kByte) {
      ending.text += static_cast<char>(token.value);
    } else {
      ending = {};
    }
  }
  return ending;
}

}  // namespace transom
