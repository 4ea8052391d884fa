#include "controller/broker/key_guard.h"

#include "common/files.h"
#include "controller/access/token_text.h"
#include "controller/gateway/api_key.h"
#include "controller/gateway/endpoint.h"

namespace transom {
namespace {

absl::Status KeyInside(std::string_view holder, std::string_view fix) {
  return Error(ErrorCode::kUsage,
               Cat(holder, " holds a model key, which never enters the sandbox. ", fix));
}

}  // namespace

std::vector<Secret> KnownKeys(const RunRequest& request, const Environment& environment) {
  std::vector<Secret> keys;
  const auto keep = [&keys](absl::StatusOr<Secret> key) {
    if (key.ok()) keys.push_back(*std::move(key));
  };
  for (const char* name : {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"}) {
    keep(CleanKey(Lookup(environment, name), name));
  }
  for (const std::string& name : KeyVariablesOf(request)) {
    keep(CleanKey(Lookup(environment, name), name));
  }
  for (const std::string& file : KeyFilesOf(request)) {
    // A pipe, as from `--key-file <(pass show key)`, can be read only once.
    struct stat info{};
    if (stat(file.c_str(), &info) == 0 && S_ISREG(info.st_mode)) keep(ReadKeyFile(file));
  }
  // If it came through a pipe, only the endpoint has it.
  if (request.endpoint != nullptr && !request.endpoint->key.empty()) {
    keys.emplace_back(request.endpoint->key.Reveal());
  }
  return keys;
}

absl::Status KeepKeysOut(const std::vector<Secret>& keys, const Policy& policy,
                         const std::vector<std::string>& arguments) {
  for (const auto& [name, value] : policy.sandbox.env) {
    if (name != "TRANSOM_TOKEN" && !HoldsToken(value)) continue;
    return Error(ErrorCode::kUsage,
                 Cat("the variable ", name, " holds a token of Transom's daemon, which never ",
                     "enters the sandbox. Take it out of --env or sandbox.env."));
  }
  for (const Secret& key : keys) {
    for (const auto& [name, value] : policy.sandbox.env) {
      if (!key.AppearsIn(value)) continue;
      return KeyInside(Cat("the variable ", name), "Take it out of --env or sandbox.env.");
    }
    for (const CustomToolPolicy& tool : policy.custom_tools) {
      for (const std::string& word : tool.command) {
        if (key.AppearsIn(word)) return KeyInside(Cat("the tool ", tool.name), "Take it out.");
      }
    }
    for (const CheckCommand& check : policy.checks) {
      if (key.AppearsIn(check.command)) return KeyInside("a check's command", "Take it out.");
    }
  }
  for (const std::string& argument : arguments) {
    RETURN_IF_ERROR(KeepKeysOutOf(keys, "the command", argument));
  }
  return absl::OkStatus();
}

absl::Status KeepKeysOutOf(const std::vector<Secret>& keys, std::string_view holder,
                           std::string_view text) {
  for (const Secret& key : keys) {
    if (key.AppearsIn(text)) return KeyInside(holder, "Take it out.");
  }
  return absl::OkStatus();
}

}  // namespace transom
