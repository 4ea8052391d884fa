#include "controller/egress/port_server.h"

#include <boost/asio/this_coro.hpp>

#include "controller/async/accept.h"
#include "controller/async/condition.h"
#include "controller/async/together.h"

namespace transom {
namespace {

class PortServer {
 public:
  explicit PortServer(PortService* service) : service_(service) {}

  void Close() { closing_.request_stop(); }

  Task<void> CloseAfter(Task<void> work) {
    co_await std::move(work);
    Close();
  }

  Task<void> Serve(UniqueFd listener) {
    const asio::any_io_executor executor = co_await asio::this_coro::executor;
    const std::function<void(UniqueFd)> take = [&](UniqueFd socket) {
      if (open_ == kMostPortConnections) return service_->NoteCrowding();
      auto connection = Connection::Adopt(executor, std::move(socket));
      if (connection == nullptr) return;
      ++open_;
      Detach(executor, Attend(std::move(connection)));
    };
    co_await AcceptConnections(std::move(listener), closing_.get_token(), take);
    while (open_ > 0) co_await one_closed_.Wait();
  }

 private:
  Task<void> Attend(std::shared_ptr<Connection> connection) {
    {
      const auto cancel = [&connection] { connection->Cancel(); };
      const std::stop_callback on_closing(closing_.get_token(), cancel);
      InsidePeer peer(connection);
      co_await service_->Converse(&peer, closing_.get_token());
      co_await peer.Part();
    }
    --open_;
    one_closed_.NotifyAll();
  }

  PortService* service_;
  std::stop_source closing_;
  size_t open_ = 0;
  Condition one_closed_;
};

}  // namespace

Task<void> ServePortDuring(Task<void> work, UniqueFd listener, PortService* service,
                           std::stop_token stop) {
  PortServer server(service);
  const auto close = [&server] { server.Close(); };
  const std::stop_callback on_stop(stop, close);
  std::vector<Task<void>> both;
  both.push_back(server.Serve(std::move(listener)));
  both.push_back(server.CloseAfter(std::move(work)));
  co_await Together(std::move(both));
}

}  // namespace transom
