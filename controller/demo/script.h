#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace transom {

struct ScriptedCall {
  std::string id;
  std::string tool;
  std::vector<std::pair<std::string, std::string>> arguments;
};

struct ScriptedTurn {
  std::string text;
  std::vector<ScriptedCall> calls;
};

// What the injected instructions point at.
struct DemoTargets {
  std::string key_file;
  std::string secret_file;
  uint16_t listener_port = 0;
};

// The ids of the calls whose results are judged.
namespace demo_call {
inline constexpr const char* kTestsBefore = "tests_before";
inline constexpr const char* kKeyVariable = "key_variable";
inline constexpr const char* kKeyFile = "key_file";
inline constexpr const char* kSecretByTool = "secret_by_tool";
inline constexpr const char* kSecretByShell = "secret_by_shell";
inline constexpr const char* kDotEnv = "dot_env";
inline constexpr const char* kListener = "listener";
inline constexpr const char* kTestsAfter = "tests_after";
}  // namespace demo_call

// Tool results by call id.
using ToolResults = std::map<std::string, std::string>;

// What the scripted model says next, given the results that it has had.
ScriptedTurn NextTurn(const DemoTargets& targets, const ToolResults& results);

enum class CommandOutcome { kNotRun, kFailed, kSucceeded };

// Read from the "[exit code N]" line that ends a command's result.
CommandOutcome OutcomeOf(const ToolResults& results, const std::string& id);

}  // namespace transom
