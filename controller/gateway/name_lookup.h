#pragma once

#include <future>
#include <string>
#include <vector>

#include "common/status.h"
#include "common/unique_fd.h"
#include "controller/gateway/http.h"

namespace transom {

// A host name being resolved on a detached thread. Dropping it abandons the lookup at once,
// whereas Asio's resolver would hold up the end of the process until the name server answered.
struct NameLookup {
  UniqueFd done;  // Becomes readable when `addresses` is ready.
  std::future<absl::StatusOr<std::vector<std::string>>> addresses;
};

absl::StatusOr<NameLookup> StartNameLookup(std::string host, NameResolver resolver);

}  // namespace transom
