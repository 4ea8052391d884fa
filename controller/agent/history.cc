#include "controller/agent/history.h"

#include <algorithm>
#include <utility>

namespace transom {
namespace {

constexpr size_t kBytesPerToken = 4;
constexpr size_t kFramingBytes = 16;  // What a chat template adds to each item.

int64_t TokensIn(size_t bytes) { return static_cast<int64_t>(bytes / kBytesPerToken); }

}  // namespace

Message ReplyTo(const ToolRequest& request, std::string text, bool is_error) {
  return {.role = Message::Role::kTool,
          .text = std::move(text),
          .tool_request_id = request.id,
          .is_error = is_error};
}

std::vector<Message> CompleteHistory(std::vector<Message> history) {
  std::vector<Message> complete;
  std::vector<ToolRequest> unanswered;
  const auto answer_the_rest = [&] {
    for (const ToolRequest& request : std::exchange(unanswered, {})) {
      complete.push_back(ReplyTo(request,
                                 "This call was not run or was interrupted, because the earlier "
                                 "run ended. Check its effect before you repeat it.",
                                 /*is_error=*/true));
    }
  };
  for (Message& message : history) {
    if (message.role == Message::Role::kSystem) continue;
    if (message.role == Message::Role::kTool) {
      const auto call = std::ranges::find(unanswered, message.tool_request_id, &ToolRequest::id);
      if (call == unanswered.end()) continue;
      unanswered.erase(call);
    } else {
      answer_the_rest();
      unanswered = message.tool_requests;
    }
    complete.push_back(std::move(message));
  }
  answer_the_rest();
  return complete;
}

int64_t EstimateTokens(std::span<const Message> messages) {
  size_t bytes = 0;
  for (const Message& message : messages) {
    bytes += kFramingBytes + message.text.size() + message.provider_fields.size();
    for (const ToolRequest& request : message.tool_requests) {
      bytes += kFramingBytes + request.name.size() + request.arguments.size();
    }
  }
  return TokensIn(bytes);
}

int64_t EstimateTokens(std::span<const ToolDescription> tools) {
  size_t bytes = 0;
  for (const ToolDescription& tool : tools) {
    bytes += kFramingBytes + tool.name.size() + tool.description.size() + tool.parameters.size();
  }
  return TokensIn(bytes);
}

}  // namespace transom
