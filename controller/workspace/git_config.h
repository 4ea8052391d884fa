#pragma once

#include <string>
#include <string_view>

namespace transom {

// Whether `path`, from the workspace, is a repository's or a submodule's configuration.
bool IsGitConfigPath(std::string_view path);

// A git configuration without passwords in URLs, credential sections, or keys that hold secrets.
std::string WithoutCredentials(std::string_view config);

// A reflog or FETCH_HEAD, which repeat the URL that was typed after `git pull`.
bool IsGitLogPath(std::string_view path);
std::string WithoutUrlCredentials(std::string_view log);

}  // namespace transom
