#include "controller/gateway/conversation.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "controller/gateway/json.h"

namespace transom {
namespace {

using wire::Json;
using wire::Member;
using wire::StringMember;

constexpr std::array<std::string_view, 4> kRoleNames = {"system", "user", "assistant", "tool"};

absl::Status Damaged() {
  return Error(ErrorCode::kStoreError,
               "A stored message of this run is damaged. Start a new run with --from to keep its "
               "files without its conversation.");
}

}  // namespace

std::string_view RoleName(Message::Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

std::string EncodeMessage(const Message& message) {
  Json object;
  object["role"] = RoleName(message.role);
  object["text"] = message.text;
  for (const ToolRequest& request : message.tool_requests) {
    Json call;
    call["id"] = request.id;
    call["name"] = request.name;
    call["arguments"] = request.arguments;
    if (!request.provider_fields.empty()) call["provider_fields"] = request.provider_fields;
    object["tool_calls"].push_back(std::move(call));
  }
  if (!message.provider_fields.empty()) object["provider_fields"] = message.provider_fields;
  if (message.role == Message::Role::kTool) {
    object["tool_call_id"] = message.tool_request_id;
    object["is_error"] = message.is_error;
  }
  return wire::Dump(object);
}

absl::StatusOr<Message> DecodeMessage(std::string_view json) {
  const Json object = wire::Parse(json);
  const auto* role = std::ranges::find(kRoleNames, StringMember(object, "role"));
  const Json& calls = Member(object, "tool_calls");
  if (role == kRoleNames.end() || !Member(object, "text").is_string() ||
      !(calls.is_null() || calls.is_array())) {
    return Damaged();
  }
  Message message;
  message.role = static_cast<Message::Role>(role - kRoleNames.begin());
  message.text = StringMember(object, "text");
  message.provider_fields = StringMember(object, "provider_fields");
  message.tool_request_id = StringMember(object, "tool_call_id");
  message.is_error = Member(object, "is_error") == true;
  for (const Json& call : calls) {
    if (!Member(call, "id").is_string()) return Damaged();
    ToolRequest& request = message.tool_requests.emplace_back();
    request.id = StringMember(call, "id");
    request.name = StringMember(call, "name");
    request.arguments = StringMember(call, "arguments");
    request.provider_fields = StringMember(call, "provider_fields");
  }
  return message;
}

}  // namespace transom
