#include "controller/gateway/name_lookup.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <system_error>
#include <thread>

#include "common/framing.h"

namespace transom {
namespace {

using Addresses = absl::StatusOr<std::vector<std::string>>;

Addresses AskSystem(const std::string& host) {
  const addrinfo hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first); error != 0) {
    return absl::NotFoundError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<std::string> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  return addresses;
}

}  // namespace

absl::StatusOr<NameLookup> StartNameLookup(std::string host, NameResolver resolver) {
  ASSIGN_OR_RETURN(SocketPair pair, MakeSocketPair(SOCK_STREAM));
  if (!resolver) resolver = AskSystem;
  std::promise<Addresses> promise;
  NameLookup lookup = {std::move(pair.near), promise.get_future()};
  try {
    std::thread([host = std::move(host), resolver = std::move(resolver),
                 promise = std::move(promise), done = std::move(pair.far)]() mutable {
      promise.set_value(resolver(host));
      done.Reset();
    }).detach();
  } catch (const std::system_error& error) {
    return ErrnoError(error.code().value(), "start a thread");
  }
  return lookup;
}

}  // namespace transom
