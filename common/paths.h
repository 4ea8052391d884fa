#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Path arithmetic. Nothing here touches the file system.
namespace transom {

// Either side may be empty.
std::string JoinPath(std::string_view folder, std::string_view name);

// "a/b" gives "a", "a" gives "" and "/a" gives "/".
std::string_view ParentOf(std::string_view path);
std::string_view NameOf(std::string_view path);

// The components, without empty ones.
std::vector<std::string_view> SplitPath(std::string_view path);

// Whether `path` is `folder` or lies beneath it. Both are normalised; "" holds every path.
bool IsWithin(std::string_view path, std::string_view folder);

// Resolves ".", ".." and repeated slashes in `path`, taken from the absolute `base` if relative.
std::string AbsolutePath(std::string_view path, std::string_view base);

// `path`, relative or absolute, as a normalised path from the absolute `root` ("" for the root
// itself). Nothing if it leaves the root or holds a NUL.
std::optional<std::string> RelativeTo(std::string_view path, std::string_view root);

// Whether some file system would take this one name for ".git", or for ".gitmodules".
bool IsGitFolderName(std::string_view name);
bool IsGitModulesName(std::string_view name);

// Whether a patch may name `path`: relative, normalised, not empty, and never inside ".git".
bool IsPatchablePath(std::string_view path);

}  // namespace transom
