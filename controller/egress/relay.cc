#include "controller/egress/relay.h"

#include "controller/async/together.h"

namespace transom {
namespace {

Task<void> CarryOneWay(Connection* from, Connection* to, std::string bytes,
                       const std::function<bool(size_t)>* count) {
  TransportResult failure;
  while (!failure) {
    if (bytes.empty()) failure = co_await from->Read(&bytes);
    if (failure || !(*count)(bytes.size())) break;
    if (bytes.empty()) {
      to->EndWriting();
      co_return;
    }
    failure = co_await to->Write(bytes);
    bytes.clear();
  }
  from->Cancel();
  to->Cancel();
}

}  // namespace

Relay::Relay(InsidePeer* peer, std::span<const Secret> secrets) : peer_(peer), secrets_(secrets) {
  for (const Secret& secret : secrets) redactors_.emplace_back(&secret);
}

void Relay::OnHead(HttpHead head) {
  for (auto& [name, value] : head.headers) {
    for (const Secret& secret : secrets_) value = secret.Redact(value);
  }
  unsent_ = peer_->FormatHead(head.status, head.headers);
  has_begun_ = true;
}

bool Relay::OnBody(std::string_view bytes) {
  std::string safe(bytes);
  for (StreamRedactor& redactor : redactors_) safe = redactor.Feed(safe);
  unsent_ += peer_->FormatPiece(safe);
  return true;
}

Task<bool> Relay::Flush() {
  const std::string bytes = std::exchange(unsent_, {});
  const TransportResult failure = co_await peer_->connection().Write(bytes);
  co_return !failure;
}

Task<void> Relay::Finish() {
  std::string held;
  for (StreamRedactor& redactor : redactors_) {
    held = redactor.Feed(held);
    held += redactor.Finish();
  }
  unsent_ += peer_->FormatPiece(held);
  unsent_ += peer_->FormatEnding();
  co_await Relay::Flush();
}

Task<void> CarryTunnel(InsidePeer* peer, Connection* server, std::function<bool(size_t)> count) {
  std::vector<Task<void>> ways;
  ways.push_back(CarryOneWay(&peer->connection(), server, peer->TakeUnread(), &count));
  ways.push_back(CarryOneWay(server, &peer->connection(), "", &count));
  co_await Together(std::move(ways));
}

}  // namespace transom
