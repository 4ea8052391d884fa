#include "controller/egress/agent_request.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace transom {
namespace {

using ::testing::ElementsAre;

absl::StatusOr<AgentRequest> Checked(const Api& api, std::string_view members) {
  return AgentRequest::Check(api, Cat(R"({"model":"m",)", members, "}"), {.name = "m"});
}

TEST(AgentRequestTest, RefusesEachWayToHaveTheProviderReachTheWeb) {
  const std::pair<Api, const char*> cases[] = {
      {kChatApi, R"("web_search_options":{})"},
      {kChatApi, R"("plugins":[{"id":"web"}])"},
      {kChatApi, R"("tools":[{"type":"function","googleSearch":{}}])"},
      {kChatApi, R"("messages":[{"content":[{"image_url":{"url":"https://a.example/"}}]}])"},
      {kResponsesApi, R"("tools":[{"type":"web_search"}])"},
      {kResponsesApi, R"("tools":[{"type":"mcp","server_url":"https://a.example/"}])"},
      {kResponsesApi, R"("tools":[{"type":"code_interpreter"}])"},
      {kResponsesApi, R"("tool_choice":{"type":"web_search_preview"})"},
      {kResponsesApi, R"("tool_choice":{"type":"allowed_tools","tools":[{"type":"web_search"}]})"},
      {kChatApi, R"("messages":[{"content":[{"image":"https://a.example/"}]}])"},
      {kResponsesApi, R"("tools":[{"type":"function","Type":"web_search"}])"},
      {kResponsesApi, R"("tools":[{"type":"namespace","tools":[{"type":"web_search"}]}])"},
      {kResponsesApi, R"("tools":[{"type":"shell","environment":{"type":"container_auto"}}])"},
      {kResponsesApi, R"("tools":[{"type":"one_from_next_year"}])"},
      {kResponsesApi, R"("input":[{"content":[{"file_url":"https://a.example/"}]}])"},
      {kAnthropicApi, R"("tools":[{"type":"web_fetch_20250910","name":"web_fetch"}])"},
      {kAnthropicApi, R"("mcp_servers":[{"url":"https://a.example/"}])"},
      {kAnthropicApi, R"("messages":[{"content":[{"source":{"url":"https://a.example/"}}]}])"}};
  for (const auto& [api, members] : cases) {
    EXPECT_EQ(CodeOf(Checked(api, members).status()), ErrorCode::kDenied) << members;
  }
}

TEST(AgentRequestTest, AllowsWhatTheAgentCarriesOutItself) {
  const std::pair<Api, const char*> cases[] = {
      {kChatApi, R"("tools":[{"type":"function","function":{"name":"web_search"}}])"},
      {kChatApi, R"("tools":[{"type":"function","strict":true}],"tool_choice":"auto")"},
      {kResponsesApi, R"("input":[{"type":"local_shell_call","action":{"env":{"DB_URL":"a"}}}])"},
      {kChatApi, R"("messages":[{"content":"see https://a.example/"}])"},
      {kChatApi, R"("messages":[{"content":[{"image_url":{"url":"data:image/png;base64,AA"}}]}])"},
      {kResponsesApi, R"("tools":[{"type":"custom"},{"type":"local_shell"}],"background":false)"},
      {kAnthropicApi, R"("tools":[{"name":"a","input_schema":{}},{"type":"bash_20250124"}])"},
      {kAnthropicApi, R"("messages":[{"content":[{"type":"tool_use","input":{"url":"a"}}]}])"}};
  for (const auto& [api, members] : cases) {
    EXPECT_EQ(Checked(api, members).status(), absl::OkStatus()) << members;
  }
}

TEST(AgentRequestTest, SendsOnlyWhatItChecked) {
  EXPECT_EQ(CodeOf(Checked(kChatApi, R"("model":"other")").status()), ErrorCode::kDenied);
  const auto request = Checked(kChatApi, R"("Model":"other","api_base":"https://a.example/")");
  EXPECT_EQ(request.value().Body(), R"({"model":"m"})");
  EXPECT_THAT(request->dropped(), ElementsAre("Model", "api_base"));
}

TEST(AgentRequestTest, LowersACapAndNeverRaisesOne) {
  AgentRequest request = Checked(kChatApi, R"("max_tokens":5,"max_completion_tokens":900)").value();
  request.LowerOutputCap(100, /*is_openai=*/false);
  EXPECT_EQ(request.Body(), R"({"model":"m","max_tokens":5,"max_completion_tokens":100})");
}

TEST(AgentRequestTest, ThinkingStaysBelowALoweredCap) {
  AgentRequest request =
      Checked(kAnthropicApi, R"("max_tokens":20000,"thinking":{"budget_tokens":10000})").value();
  request.LowerOutputCap(4096, /*is_openai=*/false);
  EXPECT_EQ(request.Body(), R"({"model":"m","max_tokens":4096,"thinking":{"budget_tokens":2048}})");
  request.LowerOutputCap(1024, /*is_openai=*/false);
  EXPECT_EQ(request.Body(), R"({"model":"m","max_tokens":1024})");
}

TEST(AgentRequestTest, ALongDocumentCountsInFullAndIsLoggedInPart) {
  const std::string source =
      Cat(R"({"type":"text","data":")", std::string(1'000'000, 'x'), R"("})");
  const auto request = Checked(kAnthropicApi, Cat(R"("messages":[{"source":)", source, "}]"));
  EXPECT_GE(request.value().InputEstimate(), 250'000);
  EXPECT_LT(request->LastMessage().size(), 40'000);
}

TEST(AgentRequestTest, TakesALongConversationButNoEndlessList) {
  const auto with_messages = [](int count, std::string_view message) {
    std::string messages = R"("messages":[0)";
    for (int i = 0; i < count; ++i) messages.append(",").append(message);
    return Checked(kChatApi, messages + "]").status();
  };
  EXPECT_EQ(with_messages(15'000, R"({"role":"user","content":"x"})"), absl::OkStatus());
  EXPECT_EQ(CodeOf(with_messages(200'000, "[]")), ErrorCode::kUsage);
}

}  // namespace
}  // namespace transom
