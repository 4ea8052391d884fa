#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/patch/lines.h"

// Guesses at what a model meant when a path or a text is not there.
namespace transom::runner {

// A few files or folders beneath `root` that are like `path`, best first.
std::vector<std::string> SimilarPaths(int root, std::string_view path);

// Why `wanted` is not in `file`, with the nearest lines that are.
std::string ExplainMismatch(std::span<const Line> file, std::span<const Line> wanted);

}  // namespace transom::runner
