#pragma once

#include <string>
#include <vector>

#include "controller/egress/stage_authority.h"
#include "controller/policy/destination.h"
#include "controller/policy/environment.h"
#include "controller/policy/policy.h"
#include "controller/policy/secret.h"

namespace transom {

struct PrivateRegistry {
  bool tls = true;
  Destination destination;
  std::string path;               // With no final slash.
  std::string_view header_start;  // The first of `secrets` follows it.
  std::vector<Secret> secrets;    // Each spelling that an answer could echo.

  // Whether a request's target lies beneath `path`, however a server might read it.
  bool Covers(std::string_view target) const;
};

// All that a stage's proxy works from.
struct ProxySettings {
  // Reads the credentials and certificates. Blocks. Fails with kBadPolicy or kMissingKey.
  static absl::StatusOr<ProxySettings> Load(const PreparePolicy& policy,
                                            const Environment& environment);

  // For the stage's sandbox. It needs `certificates`, if there are any, at kStageCertificates.
  Environment Variables() const;

  PreparePolicy policy;
  Environment environment;                  // For the operator's own proxy.
  std::vector<PrivateRegistry> registries;  // The longest path first.
  StageAuthority authority;
  std::string certificates;
  TrustStore trust;
  NameResolver resolver;  // Empty for the system's.
};

inline constexpr char kStageCertificates[] = "/etc/transom-certificates.pem";

// What can be told without reading anything. Fails with kBadPolicy.
absl::Status CheckPreparePolicy(const PreparePolicy& policy);

}  // namespace transom
