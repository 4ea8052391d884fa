#pragma once

#include <string>
#include <vector>

#include "controller/policy/environment.h"

namespace transom::cli {

// Runs one command line, and returns the exit status.
int Main(const std::vector<std::string>& arguments, const Environment& environment);

}  // namespace transom::cli
