#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/status.h"
#include "controller/gateway/base_url.h"
#include "controller/policy/environment.h"
#include "controller/policy/secret.h"

namespace transom {

// A proxy that carries TLS to the gateway in a tunnel, and so never sees the key.
struct Proxy {
  BaseUrl url;  // Without the credentials.
  bool socks = false;
  Secret user;
  Secret password;
  std::string variable;  // The one that named it.

  // For messages: "proxy.example:3128 (HTTPS_PROXY)".
  std::string Display() const;
};

// The proxy that the environment names for `gateway`, if any. Fails with kUsage, in a message that
// repeats nothing of the variable's value.
absl::StatusOr<std::optional<Proxy>> ChooseProxy(const BaseUrl& gateway,
                                                 const Environment& environment);

// `range` is an address, with or without "/bits". False for what is no address.
bool IsAddressInRange(const std::string& address, const std::string& range);

// Whether a NO_PROXY list covers `url`. Looks up no name.
bool IsExemptFromProxy(const BaseUrl& url, std::string_view list);

}  // namespace transom
