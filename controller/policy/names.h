#pragma once

#include <string>
#include <string_view>

// Names in messages about a policy.
namespace transom {

// Whether `text` has the look of an API key that was pasted in the wrong place.
bool LooksLikeKey(std::string_view text);

// `name` on one line, or a placeholder if it might be a key.
std::string PrintableName(std::string_view name);

// From 0 to 1: the share of their characters that both have in the same order, ignoring case.
double Similarity(std::string_view one, std::string_view other);

}  // namespace transom
