#include "controller/gateway/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <nlohmann/json.hpp>

#include "common/text.h"

namespace transom::wire {
namespace {

// Copying and writing a value recurse, and adding a member to an ordered object is linear.
constexpr size_t kMaxDepth = 64;
struct JsonBounds {
  int members = 0;
  int members_of_one = 0;
  int values = 0;
};
constexpr JsonBounds kEventBounds = {20'000, 20'000, INT_MAX};
constexpr JsonBounds kConversationBounds = {INT_MAX, 1000, 300'000};

constexpr size_t kUnicodeEscapeBytes = 6;

bool IsModest(std::string_view text, const JsonBounds& most) {
  std::array<int, kMaxDepth + 1> members_at{};
  size_t depth = 0;
  int members = 0;
  int values = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    if (byte == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (byte == '\\') ++i;
    } else if (byte == '{' || byte == '[') {
      if (++depth > kMaxDepth || ++values > most.values) return false;
      members_at[depth] = 0;
    } else if (byte == '}' || byte == ']') {
      if (depth-- == 0) return false;
    } else if (byte == ':') {
      if (++members > most.members || ++members_at[depth] > most.members_of_one) return false;
    } else if (byte == ',' && ++values > most.values) {
      return false;
    }
  }
  return true;
}

enum class Surrogate { kNone, kHigh, kLow };

Surrogate LeadingSurrogate(std::string_view text) {
  if (text.size() < kUnicodeEscapeBytes || !text.starts_with("\\u")) return Surrogate::kNone;
  unsigned code = 0;
  std::from_chars(text.data() + 2, text.data() + kUnicodeEscapeBytes, code, 16);
  if (code < 0xD800 || code > 0xDFFF) return Surrogate::kNone;
  return code < 0xDC00 ? Surrogate::kHigh : Surrogate::kLow;
}

std::string ReplaceBadCharacters(std::string_view text) {
  std::string repaired;
  while (!text.empty()) {
    size_t length = text.starts_with("\\\\") ? 2 : Utf8CharacterLength(text);
    bool good = length > 0;
    if (const Surrogate first = LeadingSurrogate(text); first != Surrogate::kNone) {
      good = first == Surrogate::kHigh &&
             LeadingSurrogate(text.substr(kUnicodeEscapeBytes)) == Surrogate::kLow;
      length = good ? 2 * kUnicodeEscapeBytes : kUnicodeEscapeBytes;
    }
    repaired += good ? text.substr(0, length) : "\uFFFD";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return repaired;
}

Json ParseWithin(std::string_view text, const JsonBounds& bounds) {
  // The library would take a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos || !IsModest(text, bounds)) {
    return Json::value_t::discarded;
  }
  return Json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
}

Json ParseOrRepair(std::string_view text, const JsonBounds& bounds) {
  Json value = ParseWithin(text, bounds);
  if (value.is_discarded()) value = ParseWithin(ReplaceBadCharacters(text), bounds);
  return value;
}

}  // namespace

Json Parse(std::string_view text) { return ParseWithin(text, kEventBounds); }
Json ParseLeniently(std::string_view text) { return ParseOrRepair(text, kEventBounds); }
Json ParseConversation(std::string_view text) { return ParseOrRepair(text, kConversationBounds); }

std::string Dump(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

const Json& Member(const Json& object, std::string_view name) {
  static const Json kNull;
  const auto found = object.find(name);
  return found == object.end() ? kNull : *found;
}

std::string_view StringMember(const Json& object, std::string_view name) {
  const auto* text = Member(object, name).get_ptr<const std::string*>();
  return text == nullptr ? std::string_view() : *text;
}

std::optional<int64_t> IntegerMember(const Json& object, std::string_view name) {
  const Json& member = Member(object, name);
  if (!member.is_number_integer()) return std::nullopt;
  return member.get<int64_t>();
}

void AddMembers(std::string_view fields, Json& target) {
  Json parsed = Parse(fields);
  if (!parsed.is_object()) return;
  for (auto& [name, value] : parsed.get_ref<Json::object_t&>()) {
    if (!target.contains(name)) target[name] = std::move(value);
  }
}

Json Without(const Json& object, std::initializer_list<std::string_view> names) {
  Json rest = Json::object();
  if (!object.is_object()) return rest;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(names, name) == 0) rest[name] = value;
  }
  return rest;
}

void SetIfAbsent(Json& target, const char* outer, const char* inner, std::string_view value) {
  if (!target.contains(outer)) target[outer] = Json::object();
  if (target[outer].is_object() && !target[outer].contains(inner)) target[outer][inner] = value;
}

}  // namespace transom::wire
