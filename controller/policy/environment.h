#pragma once

#include <map>
#include <string>

namespace transom {

// The controller's environment variables, passed by value so that tests can build their own.
using Environment = std::map<std::string, std::string>;

// Empty when unset.
inline std::string Lookup(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

}  // namespace transom
