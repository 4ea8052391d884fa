#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/status.h"
#include "controller/gateway/http.h"

namespace transom {

// A credential cannot be added to a tunnel, so for a private registry the proxy is itself the TLS
// server. Only one stage's sandbox trusts this authority, whose key is gone once it has signed.
struct StageAuthority {
  static absl::StatusOr<StageAuthority> Make(const std::vector<std::string>& hosts);

  std::string certificate;  // PEM.
  std::shared_ptr<ssl_ctx_st> server;
};

// The certificates in a PEM file, and nothing else that it holds. An empty name is the system's.
std::string CertificatesIn(const std::string& file);

}  // namespace transom
