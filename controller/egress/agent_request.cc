#include "controller/egress/agent_request.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/head_tail.h"
#include "common/text.h"

namespace transom {
namespace {

using wire::Json;

// Lists of words, each between spaces.
constexpr std::string_view kSharedFields = " model stream temperature top_p tools tool_choice ";
constexpr std::string_view kChatFields =
    " messages max_tokens max_completion_tokens stream_options stop seed n frequency_penalty"
    " presence_penalty logit_bias logprobs top_logprobs response_format parallel_tool_calls"
    " functions function_call reasoning_effort reasoning thinking verbosity prediction top_k min_p"
    " prompt_cache_key prompt_cache_retention store ";
constexpr std::string_view kResponsesFields =
    " input instructions max_output_tokens max_tool_calls stream_options parallel_tool_calls"
    " reasoning text include truncation top_logprobs previous_response_id prompt_cache_key"
    " prompt_cache_retention context_management store ";
constexpr std::string_view kAnthropicFields =
    " messages system max_tokens stop_sequences top_k thinking output_config output_format"
    " context_management cache_control ";
// Leaving one of these out would give the agent an answer to something that it did not ask.
constexpr std::string_view kRefusedFields =
    " web_search_options search_parameters plugins mcp_servers container models fallbacks"
    " background conversation prompt ";
constexpr const char* kCapFields[] = {"max_tokens", "max_completion_tokens", "max_output_tokens"};

// Tools that the agent carries out itself. Anthropic's have a date after these.
constexpr std::string_view kOwnToolTypes =
    " function custom namespace local_shell apply_patch computer computer_use_preview ";
constexpr std::string_view kOwnDatedToolTypes[] = {"bash_2", "text_editor_2", "computer_2",
                                                   "memory_2"};
constexpr std::string_view kChatToolMembers = " type function custom cache_control strict ";

// An image or a file is far fewer tokens than its bytes.
constexpr size_t kMostCountedDataBytes = 8000;
constexpr int64_t kBytesPerToken = 4;

bool IsAmong(std::string_view word, std::string_view list) {
  return word.find(' ') == std::string_view::npos &&
         list.find(Cat(" ", word, " ")) != std::string_view::npos;
}

std::string_view OwnFieldsOf(const Api& api) {
  if (api.name == kAnthropicApi.name) return kAnthropicFields;
  return api.name == kResponsesApi.name ? kResponsesFields : kChatFields;
}

absl::Status ProviderSide(std::string_view what) {
  return Error(ErrorCode::kDenied, Cat(what,
                                       " is refused, since the provider could reach the web with "
                                       "it. Turn it off in the agent."));
}

bool RunsInTheAgent(const Api& api, const Json& tool) {
  const std::string_view type = wire::StringMember(tool, "type");
  if (!tool.is_object()) return false;
  for (const auto& member : tool.items()) {
    // Some servers read names in any case, and some take a member for a tool of their own.
    if (member.key() != "type" && absl::EqualsIgnoreCase(member.key(), "type")) return false;
    if (api.name == kChatApi.name && !IsAmong(member.key(), kChatToolMembers)) return false;
  }
  if (wire::Member(tool, "type").is_null()) return tool.contains("input_schema");
  if (type == "shell") {
    const Json& place = wire::Member(tool, "environment");
    return place.is_null() || wire::StringMember(place, "type") == "local";
  }
  if (type == "tool_search") return wire::StringMember(tool, "execution") == "client";
  return IsAmong(type, kOwnToolTypes) ||
         std::ranges::any_of(kOwnDatedToolTypes,
                             [type](auto start) { return type.starts_with(start); });
}

absl::Status CheckTools(const Api& api, const Json& tools) {
  if (tools.is_null()) return absl::OkStatus();
  if (!tools.is_array()) return Error(ErrorCode::kUsage, "`tools` is not a list.");
  for (const Json& tool : tools) {
    if (!RunsInTheAgent(api, tool)) {
      return ProviderSide(Cat("The tool '", OneLine(wire::StringMember(tool, "type"), 60), "'"));
    }
    RETURN_IF_ERROR(CheckTools(api, wire::Member(tool, "tools")));
  }
  return absl::OkStatus();
}

// It can name a tool of the provider's that `tools` does not.
absl::Status CheckToolChoice(const Api& api, const Json& choice) {
  const std::string_view type = choice.is_string() ? choice.get_ref<const std::string&>()
                                                   : wire::StringMember(choice, "type");
  if (choice.is_null() || IsAmong(type, " auto none required any tool shell ") ||
      IsAmong(type, kOwnToolTypes)) {
    return absl::OkStatus();
  }
  if (type != "allowed_tools")
    return ProviderSide(Cat("The tool choice '", OneLine(type, 60), "'"));
  RETURN_IF_ERROR(CheckTools(api, wire::Member(wire::Member(choice, "allowed_tools"), "tools")));
  return CheckTools(api, wire::Member(choice, "tools"));
}

bool IsFetched(const std::string& name, const Json& value) {
  if (!value.is_string()) return false;
  const auto& text = value.get_ref<const std::string&>();
  if (text.starts_with("data:")) return false;
  return name.ends_with("url") || name.ends_with("uri") ||
         ((name.starts_with("file") || IsAmong(name, " image video audio ")) &&
          text.find("://") != std::string::npos);
}

// The provider would fetch an image or a file by its address, which can carry anything out.
absl::Status CheckContent(const Api& api, const Json& value) {
  if (!value.is_structured()) return absl::OkStatus();
  const std::string_view type = wire::StringMember(value, "type");
  for (const auto& member : value.items()) {
    const std::string name = absl::AsciiStrToLower(member.key());
    // These are the model's own words coming back.
    const bool is_arguments =
        (type == "tool_use" && name == "input") || (type.ends_with("_call") && name == "action");
    if (is_arguments || name == "annotations" || name == "citations") continue;
    if (IsFetched(name, member.value()))
      return ProviderSide("An image or a file given by its address");
    RETURN_IF_ERROR(name == "tools" ? CheckTools(api, member.value())
                                    : CheckContent(api, member.value()));
  }
  return absl::OkStatus();
}

size_t CountedBytes(const Json& value, std::string_view name) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const bool is_data = name == "data" || name == "file_data" || name.ends_with("url");
    return is_data ? std::min(text.size(), kMostCountedDataBytes) : text.size();
  }
  size_t bytes = kBytesPerToken;
  if (!value.is_structured()) return bytes;
  const bool is_text = wire::StringMember(value, "type") == "text";
  for (const auto& member : value.items()) {
    bytes += member.key().size() + CountedBytes(member.value(), is_text ? "" : member.key());
  }
  return bytes;
}

absl::Status CheckFields(const Api& api, const Json& asked, const ModelPolicy& model) {
  if (const std::string_view name = wire::StringMember(asked, "model"); name != model.name) {
    return Error(
        ErrorCode::kDenied,
        Cat("This run may use only the model '", model.name, "', not '", OneLine(name, 100),
            "'. Give the agent that name, or give Transom the agent's with --model."));
  }
  for (const auto& member : asked.items()) {
    const Json& value = member.value();
    const bool is_off = value.is_null() || value == false || (value.is_array() && value.empty());
    if (is_off || !IsAmong(member.key(), kRefusedFields)) continue;
    return Error(
        ErrorCode::kDenied,
        Cat("The field '", member.key(), "' is refused, since it could have the provider ",
            "reach the web or do work that Transom cannot see. Turn it off in the agent."));
  }
  if (const Json& choices = wire::Member(asked, "n"); !choices.is_null() && choices != 1) {
    return Error(ErrorCode::kDenied, "The budget covers one answer at a time. Leave out `n`.");
  }
  for (const char* name : kCapFields) {
    if (wire::Member(asked, name).is_null() || wire::IntegerMember(asked, name) > 0) continue;
    return Error(ErrorCode::kUsage, Cat("`", name, "` is not a positive whole number."));
  }
  RETURN_IF_ERROR(CheckTools(api, wire::Member(asked, "tools")));
  RETURN_IF_ERROR(CheckToolChoice(api, wire::Member(asked, "tool_choice")));
  for (const char* name : {"messages", "input", "system", "instructions", "prediction"}) {
    RETURN_IF_ERROR(CheckContent(api, wire::Member(asked, name)));
  }
  return absl::OkStatus();
}

}  // namespace

AgentRequest::AgentRequest(const Api& api)
    : api_(api), fields_(std::make_shared<Json>(Json::object())) {}

absl::StatusOr<AgentRequest> AgentRequest::Check(const Api& api, std::string_view body,
                                                 const ModelPolicy& model) {
  Json asked = wire::ParseConversation(body);
  if (!asked.is_object()) {
    return Error(ErrorCode::kUsage,
                 "The body is not an uncompressed JSON object, or is too deep or too wide.");
  }
  RETURN_IF_ERROR(CheckFields(api, asked, model));
  constexpr size_t kMostNamed = 20;
  AgentRequest request(api);
  // The operator's fields are written for one dialect, and come first.
  if (api.name == model.api && !model.extra_body.empty())
    wire::AddMembers(model.extra_body, *request.fields_);
  for (const auto& member : asked.items()) {
    if (IsAmong(member.key(), kSharedFields) || IsAmong(member.key(), OwnFieldsOf(api))) {
      request.fields_->emplace(member.key(), std::move(member.value()));
    } else if (request.dropped_.size() < kMostNamed) {
      request.dropped_.emplace_back(Utf8Prefix(member.key(), 60));
    }
  }
  // Otherwise a stream does not say what it used.
  if (api.name == kChatApi.name && wire::Member(*request.fields_, "stream") == true) {
    (*request.fields_)["stream_options"] = {{"include_usage", true}};
  }
  request.input_estimate_ =
      static_cast<int64_t>(CountedBytes(*request.fields_, "")) / kBytesPerToken;
  return request;
}

std::optional<int64_t> AgentRequest::OutputCap() const {
  std::optional<int64_t> highest;
  for (const char* name : kCapFields)
    highest = std::max(highest, wire::IntegerMember(*fields_, name));
  return highest;
}

void AgentRequest::LowerOutputCap(int64_t tokens, bool is_openai) {
  if (!OutputCap()) {
    const char* usual =
        is_openai && api_.name == kChatApi.name ? "max_completion_tokens" : "max_tokens";
    (*fields_)[api_.name == kResponsesApi.name ? "max_output_tokens" : usual] = tokens;
  }
  if (OutputCap() <= tokens) return;
  for (const char* name : kCapFields) {
    if (wire::IntegerMember(*fields_, name) > tokens) (*fields_)[name] = tokens;
  }
  // Anthropic wants this below the cap, and no less than its minimum.
  constexpr int64_t kLeastThinking = 1024;
  if (wire::IntegerMember(wire::Member(*fields_, "thinking"), "budget_tokens") < tokens) return;
  if (tokens > kLeastThinking) {
    (*fields_)["thinking"]["budget_tokens"] = std::max(kLeastThinking, tokens / 2);
  } else {
    fields_->erase("thinking");
  }
}

std::string AgentRequest::LastMessage() const {
  constexpr size_t kLoggedBytes = size_t{32} << 10;
  const Json& all = wire::Member(*fields_, api_.name == kResponsesApi.name ? "input" : "messages");
  HeadTail kept(kLoggedBytes);
  kept.Append(wire::Dump(all.is_array() && !all.empty() ? all.back() : all));
  return kept.Render().text;
}

}  // namespace transom
