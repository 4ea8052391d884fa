#include "common/patch/diff_names.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "common/patch/lines.h"
#include "common/status.h"

namespace transom {
namespace {

std::optional<std::string> TakeQuoted(std::string_view& text) {
  if (!text.starts_with('"')) return std::nullopt;
  size_t close = 1;
  while (close < text.size() && text[close] != '"') close += text[close] == '\\' ? 2 : 1;
  std::string name;
  if (close >= text.size() || !absl::CUnescape(ToAbsl(text.substr(1, close - 1)), &name)) {
    return std::nullopt;
  }
  text.remove_prefix(close + 1);
  return name;
}

}  // namespace

std::string ParseDiffName(std::string_view text) {
  if (auto name = TakeQuoted(text)) return *std::move(name);
  return std::string(text.substr(0, text.find('\t')));
}

std::optional<DiffNames> ParseGitDiffNames(std::string_view text) {
  if (auto old_name = TakeQuoted(text)) {
    TakePrefix(text, " ");
    return DiffNames{*std::move(old_name), ParseDiffName(text)};
  }
  const auto split_at = [text](size_t space) {
    return DiffNames{std::string(text.substr(0, space)), ParseDiffName(text.substr(space + 1))};
  };
  if (std::ranges::count(text, ' ') == 1) return split_at(text.find(' '));
  if (text.size() % 2 == 0 || text[text.size() / 2] != ' ') return std::nullopt;
  DiffNames halves = split_at(text.size() / 2);
  const DiffNames bare = WithoutPrefixes(halves);
  return bare.old_name == bare.new_name ? std::optional(std::move(halves)) : std::nullopt;
}

DiffNames WithoutPrefixes(DiffNames names) {
  std::string_view old_name = names.old_name;
  std::string_view new_name = names.new_name;
  const bool old_fits = TakePrefix(old_name, "a/") || old_name.empty();
  const bool new_fits = TakePrefix(new_name, "b/") || new_name.empty();
  if ((old_fits && new_fits) || old_name == new_name) {
    return {std::string(old_name), std::string(new_name)};
  }
  return names;
}

}  // namespace transom
