#pragma once

#include <string>
#include <vector>

#include "controller/policy/destination.h"
#include "controller/policy/policy.h"

// Where the prepare stage may connect. These look nothing up.
namespace transom {

// False for loopback, private, link-local, metadata and reserved addresses, in any spelling or
// carried inside an IPv6 address, and for what is no address.
bool IsPublicAddress(const std::string& address);

// Comes first, so that only a listed name is ever looked up.
bool IsListed(const PreparePolicy& policy, const Destination& destination);

// Those of a listed destination's addresses that may be connected to.
std::vector<std::string> AllowedAddresses(const PreparePolicy& policy,
                                          const Destination& destination,
                                          const std::vector<std::string>& found);

}  // namespace transom
