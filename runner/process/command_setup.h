#pragma once

#include <deque>
#include <string>
#include <vector>

#include "common/status.h"
#include "runner/process/command.h"
#include "transom/runner/link.pb.h"

// From a request to what a worker starts.
namespace transom::runner {

// `line` for bash, or for sh where there is no bash.
CommandSpec ShellCommand(const std::string& line);

// Before CommandVariables, so that a PATH of the command's own does not hide the shell.
CommandSpec SpecOf(const Execute& execute);

// While it lives, this process has the command's variables, since its PATH is the one that finds
// the program. After its chdir.
class CommandVariables {
 public:
  explicit CommandVariables(const Execute& execute);
  CommandVariables(const CommandVariables&) = delete;
  CommandVariables& operator=(const CommandVariables&) = delete;
  ~CommandVariables();

 private:
  void Set(std::string assignment);

  char** before_;
  std::deque<std::string> assignments_;
  std::vector<char*> variables_;
};

absl::Status SetVariable(const std::string& assignment);  // NAME=VALUE

}  // namespace transom::runner
