#include "controller/workspace/git_config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/paths.h"
#include "common/status.h"

namespace transom {
namespace {

constexpr std::string_view kSecretKeyWords[] = {"extraheader", "pass",   "token", "secret",
                                                "apikey",      "cookie", "auth"};

// With its newline.
std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

bool NamesSecret(std::string_view key) {
  if (key.starts_with("author")) return false;
  return std::ranges::any_of(kSecretKeyWords, [key](std::string_view word) {
    return key.find(word) != std::string_view::npos;
  });
}

// A token often stands in for the user name, so that goes too, except for SSH's "git@".
std::string WithoutUserInfo(std::string line) {
  for (size_t mark = line.find("://"); mark != std::string::npos;
       mark = line.find("://", mark + 3)) {
    const size_t start = mark + 3;
    const size_t end = std::min(line.find_first_of(" \t\"", start), line.size());
    const size_t first_at = line.find('@', start);
    if (first_at >= end) continue;
    const std::string_view user = std::string_view(line).substr(start, first_at - start);
    const bool has_password = user.find(':') < user.find('/');
    const bool is_ssh = mark >= 3 && line.compare(mark - 3, 3, "ssh") == 0;
    if (!has_password && (is_ssh || user.find('/') != std::string_view::npos)) continue;
    const size_t host_end = std::min(line.find('/', first_at), end);
    line.erase(start, line.rfind('@', host_end - 1) + 1 - start);
  }
  return line;
}

}  // namespace

bool IsGitConfigPath(std::string_view path) {
  const std::string_view name = NameOf(path);
  return (name == "config" || name == "config.worktree") &&
         std::ranges::count(SplitPath(path), ".git") > 0;
}

bool IsGitLogPath(std::string_view path) {
  const std::vector<std::string_view> parts = SplitPath(path);
  const auto git = std::ranges::find(parts, ".git");
  return git != parts.end() &&
         (parts.back() == "FETCH_HEAD" || std::find(git, parts.end(), "logs") != parts.end());
}

std::string WithoutUrlCredentials(std::string_view log) {
  std::string cleaned;
  while (!log.empty()) cleaned += WithoutUserInfo(std::string(TakeLine(log)));
  return cleaned;
}

std::string WithoutCredentials(std::string_view config) {
  std::string cleaned;
  bool in_credentials = false;
  bool continues_dropped = false;
  while (!config.empty()) {
    const std::string_view line = TakeLine(config);
    const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(ToAbsl(line)));
    std::string_view setting = lower;
    if (!continues_dropped && lower.starts_with('[')) {
      in_credentials = lower.starts_with("[credential");
      setting.remove_prefix(std::min(lower.find(']'), lower.size()));
    }
    const size_t equals = setting.find('=');
    const bool drop = continues_dropped || in_credentials ||
                      (equals != std::string_view::npos && NamesSecret(setting.substr(0, equals)));
    continues_dropped = drop && lower.ends_with('\\');
    if (!drop) cleaned += WithoutUserInfo(std::string(line));
  }
  return cleaned;
}

}  // namespace transom
