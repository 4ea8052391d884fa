#pragma once

#include <span>
#include <string_view>

namespace transom {

struct ProjectFile {
  std::string_view name;
  std::string_view content;
};

// The files of project/, which the build puts into the program.
std::span<const ProjectFile> DemoProjectFiles();

}  // namespace transom
