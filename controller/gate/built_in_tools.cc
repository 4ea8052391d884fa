#include "controller/gate/built_in_tools.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "common/patch/patch.h"
#include "common/text.h"

namespace transom {
namespace {

using Effect = BuiltInTool::Effect;

// The kernel's limit on one argument, less its terminator.
constexpr size_t kMaxCommandBytes = (size_t{128} << 10) - 1;

// More lines than any file has, and few enough that an offset plus a limit cannot overflow.
constexpr double kMostLines = 0x1p53;

uint64_t LineCount(const Arguments& arguments, std::string_view name) {
  return static_cast<uint64_t>(std::min(arguments.Number(name).value_or(0), kMostLines));
}

absl::StatusOr<std::string> PathOf(const Arguments& arguments) {
  return arguments.InWorkspace(arguments.Text("path"));
}

absl::Status EncodeReadFile(const Arguments& arguments, runner::ToolCall& call) {
  runner::ReadFile& tool = *call.mutable_read_file();
  ASSIGN_OR_RETURN(*tool.mutable_path(), PathOf(arguments));
  tool.set_offset(LineCount(arguments, "offset"));
  tool.set_limit(LineCount(arguments, "limit"));
  return absl::OkStatus();
}

absl::Status EncodeWriteFile(const Arguments& arguments, runner::ToolCall& call) {
  runner::WriteFile& tool = *call.mutable_write_file();
  ASSIGN_OR_RETURN(*tool.mutable_path(), PathOf(arguments));
  // Normalising drops the slash, and would leave a file where a folder was meant.
  if (arguments.Text("path").ends_with('/')) {
    return absl::InvalidArgumentError(
        "The path names a folder. Give a file's path; missing folders are made for it.");
  }
  tool.set_content(arguments.Text("content"));
  return absl::OkStatus();
}

absl::Status EncodeEditFile(const Arguments& arguments, runner::ToolCall& call) {
  runner::EditFile& tool = *call.mutable_edit_file();
  ASSIGN_OR_RETURN(*tool.mutable_path(), PathOf(arguments));
  tool.set_old_string(arguments.Text("old_string"));
  tool.set_new_string(arguments.Text("new_string"));
  tool.set_replace_all(arguments.Flag("replace_all"));
  return absl::OkStatus();
}

absl::Status EncodeApplyPatch(const Arguments& arguments, runner::ToolCall& call) {
  runner::ApplyPatch& tool = *call.mutable_apply_patch();
  tool.set_patch(arguments.Text("patch"));
  const absl::StatusOr<std::vector<std::string>> paths = PathsInPatch(tool.patch());
  if (!paths.ok()) return absl::InvalidArgumentError(OneLine(MessageOf(paths.status()), 1000));
  for (const std::string& path : *paths) RETURN_IF_ERROR(arguments.InWorkspace(path).status());
  return absl::OkStatus();
}

absl::Status EncodeListFiles(const Arguments& arguments, runner::ToolCall& call) {
  runner::ListFiles& tool = *call.mutable_list_files();
  ASSIGN_OR_RETURN(*tool.mutable_path(), PathOf(arguments));
  ASSIGN_OR_RETURN(*tool.mutable_glob(), arguments.TextWithoutNul("glob"));
  return absl::OkStatus();
}

absl::Status EncodeSearch(const Arguments& arguments, runner::ToolCall& call) {
  runner::Search& tool = *call.mutable_search();
  ASSIGN_OR_RETURN(*tool.mutable_pattern(), arguments.TextWithoutNul("pattern"));
  ASSIGN_OR_RETURN(*tool.mutable_path(), PathOf(arguments));
  ASSIGN_OR_RETURN(*tool.mutable_glob(), arguments.TextWithoutNul("glob"));
  return absl::OkStatus();
}

absl::Status EncodeRunCommand(const Arguments& arguments, runner::ToolCall& call) {
  runner::RunCommand& tool = *call.mutable_run_command();
  ASSIGN_OR_RETURN(*tool.mutable_command(), arguments.TextWithoutNul("command"));
  if (tool.command().size() > kMaxCommandBytes) {
    return absl::InvalidArgumentError(
        Cat("The command is ", tool.command().size(), " bytes long and the most is ",
            kMaxCommandBytes, ". Put the long text in a file first, or split the command."));
  }
  if (const std::optional<double> seconds = arguments.Number("timeout_seconds")) {
    // Compared as doubles, because the model's number need not fit an integer.
    const double asked_ms = std::ceil(*seconds * 1000);
    if (asked_ms < static_cast<double>(call.timeout_ms())) {
      call.set_timeout_ms(static_cast<uint64_t>(asked_ms));
    }
  }
  return absl::OkStatus();
}

// Optional arguments also take null, which many models send in place of leaving one out.
constexpr BuiltInTool kTools[] = {
    {"read_file", Effect::kRead, "path",
     "Reads a text file and returns its lines with their numbers. The numbers are not part of the "
     "file. Read a long file in parts with offset and limit.",
     R"({"type": "object", "properties": {
       "path": {"type": "string", "minLength": 1,
                "description": "The file, relative to the workspace."},
       "offset": {"type": ["integer", "null"], "minimum": 1,
                  "description": "The first line to return, counted from 1."},
       "limit": {"type": ["integer", "null"], "minimum": 1,
                 "description": "The most lines to return."}
     }, "required": ["path"], "additionalProperties": false})",
     EncodeReadFile},

    {"write_file", Effect::kWrite, "path",
     "Creates a file, or replaces all of its content. Missing folders are made. Use it for new "
     "files and full rewrites, not for small changes.",
     R"({"type": "object", "properties": {
       "path": {"type": "string", "minLength": 1,
                "description": "The file, relative to the workspace."},
       "content": {"type": "string", "description": "The whole content, written exactly."}
     }, "required": ["path", "content"], "additionalProperties": false})",
     EncodeWriteFile},

    {"edit_file", Effect::kWrite, "path",
     "Replaces text in an existing file. old_string must match the file exactly, with its "
     "indentation and without line numbers, and in one place only: include nearby lines to make "
     "it unique, or set replace_all. Read the file first.",
     R"({"type": "object", "properties": {
       "path": {"type": "string", "minLength": 1,
                "description": "The file, relative to the workspace."},
       "old_string": {"type": "string", "minLength": 1,
                      "description": "The text to replace. It is literal, not a pattern."},
       "new_string": {"type": "string", "description": "What replaces it. Empty deletes it."},
       "replace_all": {"type": ["boolean", "null"],
                       "description": "Replace every match. The default is false."}
     }, "required": ["path", "old_string", "new_string"], "additionalProperties": false})",
     EncodeEditFile},

    {"apply_patch", Effect::kWrite, "patch",
     "Adds, changes, moves and deletes files in one step: all of the patch applies, or none of it. "
     "Takes a unified diff, or this form:\n"
     "*** Begin Patch\n"
     "*** Update File: src/app.py\n"
     "@@ def main():\n"
     " unchanged line\n"
     "-old line\n"
     "+new line\n"
     "*** Add File: notes.txt\n"
     "+first line\n"
     "*** Delete File: old.txt\n"
     "*** End Patch",
     R"({"type": "object", "properties": {
       "patch": {"type": "string", "minLength": 1,
                 "description": "The patch, with paths relative to the workspace."}
     }, "required": ["patch"], "additionalProperties": false})",
     EncodeApplyPatch},

    {"list_files", Effect::kRead, "path",
     "Lists the files in a folder and beneath it. Use it to learn the layout or to find a file by "
     "its name.",
     R"({"type": "object", "properties": {
       "path": {"type": ["string", "null"],
                "description": "The folder, relative to the workspace. The default is all of it."},
       "glob": {"type": ["string", "null"],
                "description": "Only files that match, such as *.py or src/**/*.ts."}
     }, "additionalProperties": false})",
     EncodeListFiles},

    {"search", Effect::kRead, "pattern",
     "Searches the content of text files and returns the lines that match, each with its file and "
     "line number.",
     R"({"type": "object", "properties": {
       "pattern": {"type": "string", "minLength": 1,
                   "description": "An RE2 regular expression. Start with (?i) to ignore case."},
       "path": {"type": ["string", "null"],
                "description": "The file or folder to search. The default is the workspace."},
       "glob": {"type": ["string", "null"],
                "description": "Only files that match, such as *.py or src/**/*.ts."}
     }, "required": ["pattern"], "additionalProperties": false})",
     EncodeSearch},

    {"run_command", Effect::kExecute, "command",
     "Runs a command with bash and returns its output and exit status. Each call is a new shell "
     "that starts in the workspace, so cd and variables do not carry over, but files do. There is "
     "no network and no input. Long output is cut in the middle.",
     R"({"type": "object", "properties": {
       "command": {"type": "string", "minLength": 1, "description": "The text for bash -c."},
       "timeout_seconds": {"type": ["number", "null"], "exclusiveMinimum": 0,
                           "description": "Stops it sooner. It cannot raise the time limit."}
     }, "required": ["command"], "additionalProperties": false})",
     EncodeRunCommand},
};

}  // namespace

std::span<const BuiltInTool> BuiltInTools() { return kTools; }

}  // namespace transom
