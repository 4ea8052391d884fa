#include "common/gitignore/ignore_rules.h"

#include <algorithm>
#include <functional>
#include <string>
#include <unordered_map>

#include "common/gitignore/glob.h"
#include "common/paths.h"

namespace transom {
namespace {

struct Rule {
  Glob glob;
  bool negated = false;
  bool folders_only = false;
  bool anchored = false;  // Matched against the whole path, not the name.
};

// Positions in a list of rules, rising.
using Positions = std::vector<size_t>;

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};
using PositionsByText = std::unordered_map<std::string, Positions, TextHash, std::equal_to<>>;

std::string_view WithoutTrailingSpaces(std::string_view line) {
  size_t end = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') ++i;
    end = i + 1;
  }
  return line.substr(0, end);
}

// Nothing for a comment, a blank line or a pattern that can never match.
std::optional<Rule> ParseRule(std::string_view line) {
  if (line.starts_with('#')) return std::nullopt;
  if (line.ends_with('\r')) line.remove_suffix(1);
  line = WithoutTrailingSpaces(line.substr(0, line.find('\0')));
  const bool negated = line.starts_with('!');
  if (negated) line.remove_prefix(1);
  const bool folders_only = line.ends_with('/');
  if (folders_only) line.remove_suffix(1);
  const bool anchored = line.find('/') != std::string_view::npos;
  if (line.starts_with('/')) line.remove_prefix(1);
  std::optional<Glob> glob = Glob::Compile(line);
  if (line.empty() || !glob) return std::nullopt;
  return Rule{*std::move(glob), negated, folders_only, anchored};
}

// From the last dot on; empty without one.
std::string_view ExtensionOf(std::string_view name) {
  return name.substr(std::min(name.rfind('.'), name.size()));
}

}  // namespace

// Most rules fix a name or an extension, so a path meets only the few that are filed under its own.
struct IgnoreRules::File {
  void AddRule(Rule rule) {
    const Glob::Ending ending = rule.glob.FixedEnding();
    const std::string extension(ExtensionOf(ending.text));
    if (ending.is_whole_name) {
      by_name[ending.text].push_back(rules.size());
    } else if (!extension.empty()) {
      by_extension[extension].push_back(rules.size());
    } else {
      others.push_back(rules.size());
    }
    rules.push_back(std::move(rule));
  }

  // `path` is relative to `folder`.
  const Rule* LastMatch(std::string_view path, bool is_folder) const {
    const std::string_view name = NameOf(path);
    const Rule* last = nullptr;
    const auto consider = [&](const Positions& positions) {
      for (auto position = positions.rbegin(); position != positions.rend(); ++position) {
        const Rule& rule = rules[*position];
        if (last != nullptr && &rule < last) return;
        if (rule.folders_only && !is_folder) continue;
        if (rule.glob.Matches(rule.anchored ? path : name)) last = &rule;
      }
    };
    if (const auto found = by_name.find(name); found != by_name.end()) consider(found->second);
    if (const auto found = by_extension.find(ExtensionOf(name)); found != by_extension.end()) {
      consider(found->second);
    }
    consider(others);
    return last;
  }

  std::string folder;  // Empty, or ends with a slash.
  std::vector<Rule> rules;
  PositionsByText by_name;
  PositionsByText by_extension;
  Positions others;
};

void IgnoreRules::Add(std::string_view folder, std::string_view content) {
  auto file = std::make_shared<File>();
  file->folder = folder;
  if (!folder.empty() && !folder.ends_with('/')) file->folder += '/';
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  while (!content.empty()) {
    const size_t end = std::min(content.find('\n'), content.size());
    if (auto rule = ParseRule(content.substr(0, end))) file->AddRule(*std::move(rule));
    content.remove_prefix(std::min(end + 1, content.size()));
  }
  if (!file->rules.empty()) files_.push_back(std::move(file));
}

bool IgnoreRules::Matches(std::string_view path, bool is_folder) const {
  for (auto next = files_.rbegin(); next != files_.rend(); ++next) {
    const File& file = **next;
    if (path.size() <= file.folder.size() || !path.starts_with(file.folder)) continue;
    if (const Rule* rule = file.LastMatch(path.substr(file.folder.size()), is_folder)) {
      return !rule->negated;
    }
  }
  return false;
}

bool IgnoreRules::MatchesOrParent(std::string_view path, bool is_folder) const {
  for (size_t slash = path.find('/'); slash != std::string_view::npos;
       slash = path.find('/', slash + 1)) {
    if (Matches(path.substr(0, slash), true)) return true;
  }
  return Matches(path, is_folder);
}

}  // namespace transom
