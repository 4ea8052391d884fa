#include "runner/tools/file_tools.h"

#include "common/head_tail.h"
#include "common/text.h"
#include "runner/tools/messages.h"
#include "runner/tools/tools.h"

namespace transom::runner {
namespace {

absl::StatusOr<std::string> Dispatch(const std::string& workspace, const ToolCall& call,
                                     size_t threads) {
  ASSIGN_OR_RETURN(const Tree tree, Tree::Open(workspace));
  switch (call.tool_case()) {
    case ToolCall::kReadFile:
      return RunReadFile(tree, call.read_file(), call.output_limit());
    case ToolCall::kWriteFile:
      return RunWriteFile(tree, call.write_file());
    case ToolCall::kEditFile:
      return RunEditFile(tree, call.edit_file());
    case ToolCall::kApplyPatch:
      return RunApplyPatch(tree, call.apply_patch());
    case ToolCall::kListFiles:
      return RunListFiles(tree, call.list_files(), call.output_limit());
    case ToolCall::kSearch:
      return RunSearch(tree, call.search(), call.output_limit(), threads);
    case ToolCall::kRunCommand:
    case ToolCall::TOOL_NOT_SET:
      break;
  }
  return Refusal("This call names no file tool.");
}

}  // namespace

ToolResult RunFileTool(const std::string& workspace, const ToolCall& call, size_t threads) {
  const absl::StatusOr<std::string> text = Dispatch(workspace, call, threads);
  const std::string fitted =
      FitText(text.ok() ? *text : MessageOf(text.status()), call.output_limit());
  ToolResult result;
  result.set_is_error(!text.ok());
  // FitText's own marker may pass a very small limit.
  result.set_text(std::string(Utf8Prefix(fitted, call.output_limit())));
  return result;
}

}  // namespace transom::runner
