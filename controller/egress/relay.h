#pragma once

#include <functional>
#include <span>
#include <vector>

#include "controller/egress/inside_peer.h"
#include "controller/gateway/redaction.h"

namespace transom {

// Passes a server's answer to a peer as it arrives, at the peer's pace and without the secrets.
class Relay : public ResponseSink {
 public:
  // Both outlive this.
  Relay(InsidePeer* peer, std::span<const Secret> secrets);

  // `head` has only what the peer may see.
  void OnHead(HttpHead head) override;
  bool OnBody(std::string_view bytes) override;
  Task<bool> Flush() override;

  bool has_begun() const { return has_begun_; }
  // Once the whole answer has come.
  Task<void> Finish();

 private:
  InsidePeer* peer_;
  std::span<const Secret> secrets_;
  std::vector<StreamRedactor> redactors_;
  std::string unsent_;
  bool has_begun_ = false;
};

// Carries bytes both ways until both sides are done, or either fails. `count` hears of each piece
// first, and ends the tunnel with false.
Task<void> CarryTunnel(InsidePeer* peer, Connection* server, std::function<bool(size_t)> count);

}  // namespace transom
