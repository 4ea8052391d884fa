#pragma once

#include <functional>
#include <stop_token>

#include "common/unique_fd.h"
#include "controller/audit/run_journal.h"
#include "controller/egress/inside_peer.h"

namespace transom {

// How a service on the brokered port reports to its run.
struct ServiceHooks {
  // Before each thing takes effect. After an error, it does not.
  std::function<absl::Status(const HarnessEntry&)> log;
  // The service cannot go on, or must not. It may be called again.
  std::function<void(absl::Status why)> fail;
};

// What answers on a sandbox's brokered port, on the I/O thread.
class PortService {
 public:
  virtual ~PortService() = default;

  // For one connection. `stop` comes when the port closes, and has cancelled the peer too.
  virtual Task<void> Converse(InsidePeer* peer, std::stop_token stop) = 0;
  // A connection was closed at once, because kMostPortConnections were open.
  virtual void NoteCrowding() = 0;
};

inline constexpr size_t kMostPortConnections = 256;

// Serves while `work` goes on, and no longer than until `stop`. When this returns, the port and
// every connection are closed.
Task<void> ServePortDuring(Task<void> work, UniqueFd listener, PortService* service,
                           std::stop_token stop);

}  // namespace transom
