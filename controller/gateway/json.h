#pragma once

#include <cstdint>
#include <initializer_list>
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

// The same, with bounds for a whole request: many objects, none of them wide.
Json ParseConversation(std::string_view text);

std::string Dump(const Json& value);

// Null unless `object` is an object that has this member.
const Json& Member(const Json& object, std::string_view name);

// Empty unless the member has that type.
std::string_view StringMember(const Json& object, std::string_view name);
std::optional<int64_t> IntegerMember(const Json& object, std::string_view name);

// Puts the members of the object `fields` into `target`, except those that it already has.
void AddMembers(std::string_view fields, Json& target);

// A copy of `object` that lacks these members.
Json Without(const Json& object, std::initializer_list<std::string_view> names);

// Sets `target[outer][inner]`, unless it is set or `target[outer]` is no object.
void SetIfAbsent(Json& target, const char* outer, const char* inner, std::string_view value);

}  // namespace transom::wire
