#pragma once

#include <string>
#include <string_view>

#include "common/layers/stamps.h"
#include "common/paths.h"

// All paths here are from a tree's root, which is itself none of them.
namespace transom {

inline PathSet FoldersAbove(const PathSet& paths) {
  PathSet above;
  for (const std::string& path : paths) {
    for (std::string_view up = ParentOf(path); !up.empty(); up = ParentOf(up)) above.emplace(up);
  }
  return above;
}

inline bool IsWithinAny(std::string_view path, const PathSet& roots) {
  for (; !path.empty(); path = ParentOf(path)) {
    if (roots.contains(std::string(path))) return true;
  }
  return false;
}

}  // namespace transom
