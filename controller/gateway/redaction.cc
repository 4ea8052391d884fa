#include "controller/gateway/redaction.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "controller/gateway/json.h"

namespace transom {
namespace {

// Writing the value out again undoes any escapes that spell the key. Text without the key stays
// as it came, because the gate judges the model's own bytes.
std::string RedactJson(const Secret& key, std::string_view text) {
  if (const wire::Json value = wire::Parse(text); !value.is_discarded()) {
    const std::string plain = wire::Dump(value);
    if (std::string redacted = RedactText(key, plain); redacted != plain) return redacted;
  }
  return RedactText(key, text);
}

}  // namespace

std::string StreamRedactor::Feed(std::string_view piece) {
  std::string text = key_->Redact(held_.append(piece));
  const std::string_view key = key_->Reveal();
  size_t hold = std::min(text.size(), key.size());
  while (hold > 0 && !text.ends_with(key.substr(0, hold))) --hold;
  held_ = text.substr(text.size() - hold);
  text.resize(text.size() - hold);
  return text;
}

std::string StreamRedactor::Finish() { return std::exchange(held_, {}); }

std::string RedactText(const Secret& key, std::string_view text) {
  std::string redacted = key.Redact(text);
  if (key.Reveal().find_first_of("\"\\") == std::string_view::npos) return redacted;
  const std::string quoted = wire::Dump(key.Reveal());
  return Secret(std::string_view(quoted).substr(1, quoted.size() - 2)).Redact(redacted);
}

void RedactMessage(const Secret& key, Message& message) {
  if (key.empty()) return;
  message.text = key.Redact(message.text);
  message.provider_fields = RedactJson(key, message.provider_fields);
  for (ToolRequest& request : message.tool_requests) {
    request.id = key.Redact(request.id);
    request.name = key.Redact(request.name);
    request.arguments = RedactJson(key, request.arguments);
    request.provider_fields = RedactJson(key, request.provider_fields);
  }
}

}  // namespace transom
