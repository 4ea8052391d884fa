#include "controller/gateway/chat_calls.h"

#include <random>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"

namespace transom {
namespace {

// Nine letters and digits: the one form that every server takes.
std::string InventId() {
  constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::random_device random;
  std::string id(9, ' ');
  for (char& c : id) c = kAlphabet[random() % kAlphabet.size()];
  return id;
}

// Whether `text` has closed the object that it opened. The gate checks the rest.
bool IsWholeObject(const std::string& text) {
  if (!FromAbsl(absl::StripTrailingAsciiWhitespace(text)).ends_with('}')) return false;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string && (text[i] == '{' || text[i] == '}')) {
      depth += text[i] == '{' ? 1 : -1;
    }
  }
  return depth == 0 && !in_string;
}

}  // namespace

CallJoiner::Call* CallJoiner::Find(const CallFragment& fragment) {
  Call* latest = nullptr;
  for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
    if (fragment.index && call->index != fragment.index) continue;
    if (!fragment.request.id.empty() && call->request.id == fragment.request.id) return &*call;
    if (latest == nullptr) latest = &*call;
  }
  return latest;
}

bool CallJoiner::StartsAnother(const Call& call, const CallFragment& fragment) {
  const ToolRequest& have = call.request;
  const ToolRequest& next = fragment.request;
  if (!have.id.empty() && !next.id.empty() && have.id != next.id) {
    // Unless the server draws a new id for each piece of the arguments.
    return !next.name.empty() || next.arguments.empty() || IsWholeObject(have.arguments);
  }
  if (have.name.empty()) return false;
  if (!next.name.empty() && next.name != have.name) {
    // Unless the name itself is still arriving.
    return !fragment.index || !have.arguments.empty();
  }
  return (!next.name.empty() || call.named_again) && next.arguments.starts_with('{') &&
         IsWholeObject(have.arguments);
}

void CallJoiner::AddFragment(CallFragment fragment) {
  ToolRequest& next = fragment.request;
  Call* call = Find(fragment);
  if (call == nullptr || StartsAnother(*call, fragment)) {
    if (call != nullptr && call->named_again && next.name.empty()) next.name = call->request.name;
    calls_.push_back({fragment.index, std::move(next)});
    return;
  }
  ToolRequest& have = call->request;
  if (next.name != have.name) {
    have.name += next.name;
  } else if (!next.name.empty() && IsWholeObject(have.arguments)) {
    call->named_again = true;
  }
  if (have.id.empty()) have.id = std::move(next.id);
  have.arguments += next.arguments;
  if (!next.provider_fields.empty()) have.provider_fields = std::move(next.provider_fields);
}

void CallJoiner::AddWholeCall(ToolRequest request) {
  calls_.push_back({std::nullopt, std::move(request)});
}

std::vector<ToolRequest> CallJoiner::Finish() {
  std::vector<ToolRequest> requests;
  std::set<std::string> ids;
  for (Call& call : calls_) {
    ToolRequest& request = call.request;
    if (request.name.empty() && request.arguments.empty()) continue;
    if (absl::StripAsciiWhitespace(request.arguments).empty()) request.arguments = "{}";
    while (request.id.empty() || !ids.insert(request.id).second) request.id = InventId();
    requests.push_back(std::move(request));
  }
  return requests;
}

}  // namespace transom
