#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace transom {

// A host and a port, in the one spelling by which they are compared.
struct Destination {
  std::string host;  // A name in lower case with no final dot, or an address with no brackets.
  uint16_t port = 0;

  std::string Text() const;  // As ParseDestination takes it.
};

// Reads an address in any spelling that a resolver would, such as "0x7f.1" or "::ffff:7f00:1".
// Nothing for what is neither an address nor a plain name.
std::optional<std::string> CanonicalHost(std::string_view text);

// "host", "host:port" or "[address]:port".
std::optional<Destination> ParseDestination(std::string_view text, uint16_t default_port);

}  // namespace transom
