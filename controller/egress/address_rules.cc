#include "controller/egress/address_rules.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "controller/gateway/proxy.h"

namespace transom {
namespace {

// From IANA's registries of special-purpose addresses. The last is Azure's host agent.
constexpr const char* kSpecialRanges[] = {
    "0.0.0.0/8",     "10.0.0.0/8",      "100.64.0.0/10",   "127.0.0.0/8",    "169.254.0.0/16",
    "172.16.0.0/12", "192.0.0.0/24",    "192.0.2.0/24",    "192.88.99.0/24", "192.168.0.0/16",
    "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",  "224.0.0.0/3",    "2001::/23",
    "2001:db8::/32", "3fff::/20",       "168.63.129.16/32"};

// IPv6 addresses that stand for the IPv4 one at an offset: NAT64 and 6to4.
constexpr std::pair<const char*, size_t> kCarrierRanges[] = {{"64:ff9b::/96", 12},
                                                             {"2002::/16", 2}};

}  // namespace

bool IsPublicAddress(const std::string& address) {
  std::string plain = CanonicalHost(address).value_or("");
  if (in6_addr v6{}; inet_pton(AF_INET6, plain.c_str(), &v6) == 1) {
    for (const auto& [range, offset] : kCarrierRanges) {
      std::array<char, INET_ADDRSTRLEN> text{};
      if (!IsAddressInRange(plain, range)) continue;
      plain = inet_ntop(AF_INET, &v6.s6_addr[offset], text.data(), text.size());
    }
  }
  const auto holds = [&plain](const char* range) { return IsAddressInRange(plain, range); };
  return (holds("0.0.0.0/0") || holds("2000::/3")) && std::ranges::none_of(kSpecialRanges, holds);
}

bool IsListed(const PreparePolicy& policy, const Destination& destination) {
  return std::ranges::count(policy.allow, destination.Text()) > 0;
}

std::vector<std::string> AllowedAddresses(const PreparePolicy& policy,
                                          const Destination& destination,
                                          const std::vector<std::string>& found) {
  const bool is_internal = std::ranges::count(policy.internal, destination.host) > 0;
  std::vector<std::string> allowed;
  for (const std::string& spelled : found) {
    const std::string address = CanonicalHost(spelled).value_or("");
    if (IsIpAddress(address) && (is_internal || IsPublicAddress(address) ||
                                 IsListed(policy, {address, destination.port}))) {
      allowed.push_back(address);
    }
  }
  return allowed;
}

}  // namespace transom
