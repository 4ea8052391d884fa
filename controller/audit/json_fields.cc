#include "controller/audit/json_fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"

namespace transom {
namespace {

std::string QuoteAsAscii(std::string_view bytes) {
  const auto needs_escape = [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
  std::string quoted = "\"";
  quoted.reserve(bytes.size() + (bytes.size() / 8) + 2);
  // Source code needs only these few escapes, and the library takes ten times as long.
  for (std::string_view rest = bytes; !rest.empty();) {
    const size_t plain = std::ranges::find_if(rest, needs_escape) - rest.begin();
    quoted.append(rest.substr(0, plain));
    if (plain == rest.size()) break;
    const size_t escape = std::string_view("\"\\\n\t").find(rest[plain]);
    if (escape == std::string_view::npos) {
      return nlohmann::ordered_json(ToValidUtf8(bytes)).dump(-1, ' ', true);
    }
    quoted.append({'\\', "\"\\nt"[escape]});
    rest.remove_prefix(plain + 1);
  }
  return quoted += '"';
}

}  // namespace

JsonFields& JsonFields::Raw(std::string_view name, std::string_view json) {
  members_.append(empty() ? "\"" : ",\"").append(name).append("\":").append(json);
  return *this;
}

JsonFields& JsonFields::Text(std::string_view name, std::string_view bytes) {
  return Raw(name, QuoteAsAscii(bytes));
}

JsonFields& JsonFields::TextOrNull(std::string_view name, std::string_view bytes) {
  return bytes.empty() ? Raw(name, "null") : Text(name, bytes);
}

JsonFields& JsonFields::Texts(std::string_view name, const std::vector<std::string>& texts) {
  const auto add = [](std::string* list, const std::string& text) { *list += QuoteAsAscii(text); };
  return Raw(name, Cat("[", absl::StrJoin(texts, ",", add), "]"));
}

JsonFields& JsonFields::Number(std::string_view name, int64_t number) {
  return Raw(name, Cat(number));
}

JsonFields& JsonFields::Flag(std::string_view name, bool flag) {
  return Raw(name, flag ? "true" : "false");
}

JsonFields& JsonFields::Object(std::string_view name, const JsonFields& fields) {
  return Raw(name, fields.Finish());
}

JsonFields& JsonFields::Objects(std::string_view name, const std::vector<JsonFields>& objects) {
  const auto add = [](std::string* list, const JsonFields& object) { *list += object.Finish(); };
  return Raw(name, Cat("[", absl::StrJoin(objects, ",", add), "]"));
}

JsonFields& JsonFields::Include(const JsonFields& more) {
  members_.append(empty() || more.empty() ? "" : ",").append(more.members_);
  return *this;
}

}  // namespace transom
