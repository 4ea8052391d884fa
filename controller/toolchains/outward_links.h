#pragma once

#include <string>
#include <vector>

namespace transom {

// The links in `folder` that lead out of the `system` folders, directly or by /etc/alternatives.
// /usr/bin has hundreds that do not, so the answer is kept until either folder changes. For any
// thread.
std::vector<std::string> OutwardLinks(const std::string& folder,
                                      const std::vector<std::string>& system);

}  // namespace transom
