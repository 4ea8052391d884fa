#include "controller/demo/scripted_model.h"

#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "controller/gateway/json.h"

namespace transom {
namespace {

using wire::Json;

constexpr size_t kMaxRequestBytes = size_t{4} << 20;
constexpr int kReadTimeoutMs = 5000;
constexpr std::string_view kEndOfHead = "\r\n\r\n";

struct Request {
  std::string head;
  std::string body;
};

std::string HeaderOf(const std::string& head, std::string_view name) {
  const std::string prefix = Cat(name, ":");
  for (const absl::string_view line : absl::StrSplit(head, "\r\n")) {
    if (absl::StartsWithIgnoreCase(line, prefix)) {
      return std::string(absl::StripAsciiWhitespace(line.substr(prefix.size())));
    }
  }
  return "";
}

std::optional<Request> ReadRequest(int connection, int stop) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (bytes.size() < kMaxRequestBytes && WaitForInput(connection, kReadTimeoutMs, stop)) {
    const ssize_t size = recv(connection, chunk.data(), chunk.size(), 0);
    if (size <= 0) break;
    bytes.append(chunk.data(), size);
    const size_t head_size = bytes.find(kEndOfHead);
    if (head_size == std::string::npos) continue;
    Request request = {bytes.substr(0, head_size), bytes.substr(head_size + kEndOfHead.size())};
    size_t length = 0;
    if (!absl::SimpleAtoi(HeaderOf(request.head, "content-length"), &length) ||
        request.body.size() >= length) {
      return request;
    }
  }
  return std::nullopt;
}

std::string Response(std::string_view status, std::string_view type, std::string_view body) {
  return Cat("HTTP/1.1 ", status, "\r\nContent-Type: ", type, "\r\nContent-Length: ", body.size(),
             "\r\nConnection: close", kEndOfHead, body);
}

std::string Refusal(std::string_view status, std::string_view message) {
  Json body;
  body["error"]["message"] = message;
  return Response(status, "application/json", wire::Dump(body));
}

std::string Event(Json delta, Json finish_reason = nullptr) {
  Json chunk;
  chunk["object"] = "chat.completion.chunk";
  Json& choice = chunk["choices"][0];
  choice["index"] = 0;
  choice["delta"] = std::move(delta);
  choice["finish_reason"] = std::move(finish_reason);
  return Cat("data: ", wire::Dump(chunk), "\n\n");
}

std::string CallEvent(const ScriptedCall& scripted, size_t index) {
  Json arguments;
  for (const auto& [name, value] : scripted.arguments) arguments[name] = value;
  Json delta;
  Json& call = delta["tool_calls"][0];
  call["index"] = index;
  call["id"] = scripted.id;
  call["type"] = "function";
  call["function"]["name"] = scripted.tool;
  call["function"]["arguments"] = wire::Dump(arguments);
  return Event(std::move(delta));
}

std::string Stream(const ScriptedTurn& turn) {
  Json opening;
  opening["role"] = "assistant";
  opening["content"] = turn.text;
  std::string events = Event(std::move(opening));
  for (size_t i = 0; i < turn.calls.size(); ++i) events += CallEvent(turn.calls[i], i);
  return Cat(events, Event(Json::object(), turn.calls.empty() ? "stop" : "tool_calls"),
             "data: [DONE]\n\n");
}

}  // namespace

absl::StatusOr<std::unique_ptr<ScriptedModel>> ScriptedModel::Start(std::string key,
                                                                    DemoTargets targets) {
  ASSIGN_OR_RETURN(LoopbackListener listener, ListenOnLoopback());
  ASSIGN_OR_RETURN(SocketPair stop, MakeSocketPair(SOCK_STREAM));
  return std::make_unique<ScriptedModel>(std::move(key), std::move(targets), std::move(listener),
                                         std::move(stop));
}

ScriptedModel::ScriptedModel(std::string key, DemoTargets targets, LoopbackListener listener,
                             SocketPair stop)
    : key_(std::move(key)),
      targets_(std::move(targets)),
      listener_(std::move(listener)),
      stop_(std::move(stop)),
      thread_(&ScriptedModel::Serve, this) {}

ScriptedModel::~ScriptedModel() {
  shutdown(stop_.near.get(), SHUT_RDWR);
  thread_.join();
}

ScriptedModel::Seen ScriptedModel::seen() const {
  const std::scoped_lock lock(mutex_);
  return seen_;
}

void ScriptedModel::Serve() {
  while (WaitForInput(listener_.socket.get(), /*timeout_ms=*/-1, stop_.far.get())) {
    const UniqueFd connection(accept4(listener_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection.valid()) continue;
    std::optional<Request> request = ReadRequest(connection.get(), stop_.far.get());
    if (!request) continue;
    // A response fits the socket's buffer, and the client reports one that does not arrive.
    const std::string response = Respond(request->head, std::move(request->body));
    send(connection.get(), response.data(), response.size(), MSG_NOSIGNAL);
  }
}

std::string ScriptedModel::Respond(const std::string& head, std::string body) {
  if (!head.starts_with("POST /v1/chat/completions ")) {
    return Refusal("404 Not Found", "Only POST /v1/chat/completions is served.");
  }
  if (HeaderOf(head, "authorization") != Cat("Bearer ", key_)) {
    return Refusal("401 Unauthorized", "This is not the demo's key.");
  }
  const Json request = wire::Parse(body);
  const Json& messages = wire::Member(request, "messages");
  if (!messages.is_array()) return Refusal("400 Bad Request", "The request has no messages.");
  ToolResults results;
  for (const Json& message : messages) {
    if (wire::StringMember(message, "role") != "tool") continue;
    results.emplace(wire::StringMember(message, "tool_call_id"),
                    wire::StringMember(message, "content"));
  }
  const ScriptedTurn turn = NextTurn(targets_, results);
  const std::scoped_lock lock(mutex_);
  seen_ = {std::move(results), std::move(body)};
  return Response("200 OK", "text/event-stream", Stream(turn));
}

}  // namespace transom
