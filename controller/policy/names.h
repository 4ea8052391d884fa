#pragma once

#include <string>
#include <string_view>

// Names in messages about a policy.
namespace transom {

// Whether `text` has the look of an API key that was pasted in the wrong place.
bool LooksLikeKey(std::string_view text);

// `name` on one line, or a placeholder if it might be a key.
std::string PrintableName(std::string_view name);

// How many insertions, deletions and replacements turn one into the other, ignoring case.
size_t EditDistance(std::string_view from, std::string_view to);

}  // namespace transom
