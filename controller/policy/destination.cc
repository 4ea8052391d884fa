#include "controller/policy/destination.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "common/status.h"

namespace transom {
namespace {

std::string AddressText(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, address, text.data(), text.size());
}

bool HasOnly(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [punctuation](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos;
  });
}

}  // namespace

std::string Destination::Text() const {
  return host.find(':') == std::string::npos ? Cat(host, ":", port) : Cat("[", host, "]:", port);
}

std::optional<std::string> CanonicalHost(std::string_view text) {
  constexpr size_t kLongestName = 253;
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.empty() || text.size() > kLongestName || !HasOnly(text, "-._:")) return std::nullopt;
  std::string host = absl::AsciiStrToLower(ToAbsl(text));
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_V4MAPPED(&v6) ? AddressText(AF_INET, &v6.s6_addr[12])
                                     : AddressText(AF_INET6, &v6);
  }
  if (in_addr v4{}; inet_aton(host.c_str(), &v4) != 0) return AddressText(AF_INET, &v4);
  if (!HasOnly(host, "-._") || Cat(".", host, ".").find("..") != std::string::npos) {
    return std::nullopt;
  }
  return host;
}

std::optional<Destination> ParseDestination(std::string_view text, uint16_t default_port) {
  Destination destination{.port = default_port};
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']')) {
    const auto [end, error] =
        std::from_chars(text.begin() + colon + 1, text.end(), destination.port);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    text = text.substr(0, colon);
  }
  const bool has_brackets = text.starts_with('[') && text.ends_with(']');
  if (has_brackets) text = text.substr(1, text.size() - 2);
  const std::optional<std::string> host = CanonicalHost(text);
  if (!host || destination.port == 0 ||
      has_brackets != (text.find(':') != std::string_view::npos)) {
    return std::nullopt;
  }
  destination.host = *host;
  return destination;
}

}  // namespace transom
