#include "runner/process/command_setup.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_split.h"
#include "common/files.h"

namespace transom::runner {
namespace {

// The kernel takes no longer argument, on a machine with the smallest pages.
constexpr size_t kLongestArgument = (size_t{128} << 10) - 1;

// Empty if there is none.
std::string FindBash() {
  const char* path = getenv("PATH");
  const std::string folders = Cat(path != nullptr ? path : "", ":/bin");
  for (const absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::string file = Cat(folder, "/bash");
    struct stat info{};
    if (file.starts_with('/') && stat(file.c_str(), &info) == 0 && S_ISREG(info.st_mode) &&
        access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return "";
}

}  // namespace

CommandSpec ShellCommand(const std::string& line) {
  const std::string bash = FindBash();
  const std::string name = bash.empty() ? "sh" : "bash";
  CommandSpec spec{.program = bash.empty() ? "/bin/sh" : bash, .argv = {name, "-c", "--", line}};
  if (line.size() <= kLongestArgument) return spec;
  // A longer line goes in pieces, which the shell joins.
  spec.argv = {name, "-c", "", name};
  std::string pieces;
  for (size_t at = 0; at < line.size(); at += kLongestArgument) {
    spec.argv.push_back(line.substr(at, kLongestArgument));
    pieces += Cat("${", at / kLongestArgument + 1, "}");
  }
  spec.argv[2] = Cat("eval \"set --; ", pieces, "\"");
  return spec;
}

CommandSpec SpecOf(const Execute& execute) {
  CommandSpec spec;
  if (execute.argv().empty()) {
    spec = ShellCommand(execute.shell_line());
  } else {
    spec.program = execute.argv(0);
    spec.argv.assign(execute.argv().begin(), execute.argv().end());
  }
  spec.input = execute.input();
  spec.window = execute.window();
  spec.merge_output = execute.merge_output();
  if (execute.has_timeout_ms()) spec.timeout = absl::Milliseconds(execute.timeout_ms());
  return spec;
}

CommandVariables::CommandVariables(const Execute& execute) : before_(environ) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    variables_.push_back(*entry);
  }
  if (!execute.directory().empty()) Set(Cat("PWD=", RealPath(".").value_or("")));
  if (execute.input() == Execute::WHOLE_TERMINAL) Set("TERM=xterm-256color");
  for (const std::string& variable : execute.variables()) Set(variable);
  variables_.push_back(nullptr);
  environ = variables_.data();
}

CommandVariables::~CommandVariables() { environ = before_; }

void CommandVariables::Set(std::string assignment) {
  std::string& kept = assignments_.emplace_back(std::move(assignment));
  const std::string_view start = std::string_view(kept).substr(0, kept.find('=') + 1);
  const auto old = std::ranges::find_if(variables_, [start](const char* variable) {
    return std::strncmp(variable, start.data(), start.size()) == 0;
  });
  (old == variables_.end() ? variables_.emplace_back() : *old) = kept.data();
}

absl::Status SetVariable(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (setenv(assignment.substr(0, equals).c_str(), assignment.substr(equals + 1).c_str(), 1) != 0) {
    return ErrnoError(errno, "cannot set a variable");
  }
  return absl::OkStatus();
}

}  // namespace transom::runner
