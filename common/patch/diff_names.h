#pragma once

#include <optional>
#include <string>
#include <string_view>

// File names as diff headers write them.
namespace transom {

// A name in git's C-style quotes or a bare one, less any tab and date after it.
std::string ParseDiffName(std::string_view text);

struct DiffNames {
  std::string old_name;
  std::string new_name;
};

// The rest of a "diff --git " line. Git leaves spaces unquoted, so this gives nothing unless the
// line has one possible reading. That is always so where both names are of the same file.
std::optional<DiffNames> ParseGitDiffNames(std::string_view text);

// Removes "a/" and "b/" where they are git's prefixes and not folders. An empty name is a side on
// which there is no file.
DiffNames WithoutPrefixes(DiffNames names);

}  // namespace transom
