#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

// JSON from a peer, read without exceptions. The parser and the writer are compiled once, here.
namespace transom::wire {

// Ordered, because a model writes arguments in the order that their schema lists them.
using Json = nlohmann::ordered_json;

// A discarded value if `text` is not JSON, or is too deep or too wide to handle cheaply.
Json Parse(std::string_view text);

// As Parse, with U+FFFD for bad UTF-8 and lone surrogates, which a model can generate.
Json ParseLeniently(std::string_view text);

std::string Dump(const Json& value);

// Null unless `object` is an object that has this member.
const Json& Member(const Json& object, std::string_view name);

// Empty unless the member has that type.
std::string_view StringMember(const Json& object, std::string_view name);
std::optional<int64_t> IntegerMember(const Json& object, std::string_view name);

// Puts the members of the object `fields` into `target`, except those that it already has.
void AddMembers(std::string_view fields, Json& target);

}  // namespace transom::wire
