#pragma once

#include <string>
#include <vector>

#include "common/status.h"
#include "controller/broker/requests.h"
#include "controller/policy/environment.h"

namespace transom {

// Fails with kUsage if a variable of the request, or one of `arguments`, holds any model key that
// this process has been told of.
absl::Status KeepKeysOut(const RunRequest& request, const Environment& environment,
                         const std::vector<std::string>& arguments = {});

}  // namespace transom
