#pragma once

#include <string>

#include "transom/runner/tools.pb.h"

namespace transom::runner {

// Runs any built-in tool but run_command on the tree at the absolute path `workspace`, and never
// reaches outside it. The text is valid UTF-8 within the call's output limit. A failure is a result
// that tells the model what to do next. The caller enforces the time-out.
ToolResult RunFileTool(const std::string& workspace, const ToolCall& call, size_t threads = 1);

}  // namespace transom::runner
