#include "controller/egress/stage_proxy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

#include "common/canary_socket.h"
#include "common/files.h"
#include "controller/async/offload.h"

// The resolver is the test's own, and the only address that it gives is that of its own listener.
namespace transom {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

class StageProxyTest : public ::testing::Test {
 protected:
  StageProxyTest() {
    settings_.policy.allow = {registry_};
    settings_.resolver = [this](const std::string& host) {
      looked_up_.push_back(host);
      return std::vector<std::string>{"127.0.0.1"};
    };
  }

  // The first line of the answer to each CONNECT.
  std::vector<std::string> Connect(const std::vector<std::string>& destinations) {
    StageProxy proxy(std::move(settings_), {.log =
                                                [this](const HarnessEntry& entry) {
                                                  logged_.push_back(entry.facts.Finish());
                                                  return log_status_;
                                                },
                                            .fail = [](const absl::Status&) {}});
    UniqueFd listener = ListenAsCanary("0").value();
    const std::string port = PortOf(listener.get()).value();
    std::vector<std::string> answers;
    const std::function<void()> ask = [&] {
      for (const std::string& destination : destinations) {
        const UniqueFd client = ConnectToCanary(port).value();
        WriteAll(client.get(), Cat("CONNECT ", destination, " HTTP/1.1\r\n\r\n")).IgnoreError();
        std::string& answer = answers.emplace_back(12, '\0');
        recv(client.get(), answer.data(), answer.size(), MSG_WAITALL);
      }
    };
    asio::io_context io;
    asio::co_spawn(io, ServePortDuring(RunOnPool(ask), std::move(listener), &proxy, {}),
                   asio::detached);
    io.run();
    return answers;
  }

  bool WasReached() const { return UniqueFd(accept(server_.get(), nullptr, nullptr)).valid(); }

  UniqueFd server_ = ListenAsCanary("0").value();
  std::string port_ = PortOf(server_.get()).value();
  std::string registry_ = "registry.invalid:" + port_;
  ProxySettings settings_;
  absl::Status log_status_;
  std::vector<std::string> looked_up_;
  std::vector<std::string> logged_;
};

TEST_F(StageProxyTest, ANameThatIsNotListedIsNeverLookedUp) {
  EXPECT_THAT(Connect({"secret." + registry_, "127.0.0.1:" + port_}),
              ElementsAre("HTTP/1.1 403", "HTTP/1.1 403"));
  EXPECT_THAT(looked_up_, IsEmpty());
  EXPECT_FALSE(WasReached());
  EXPECT_THAT(logged_, ElementsAre(HasSubstr("denied"), HasSubstr("denied")));
}

TEST_F(StageProxyTest, AListedNameThatLeadsToLoopbackIsRefused) {
  EXPECT_THAT(Connect({registry_}), ElementsAre("HTTP/1.1 403"));
  EXPECT_THAT(looked_up_, ElementsAre("registry.invalid"));
  EXPECT_FALSE(WasReached());
}

TEST_F(StageProxyTest, ItConnectsToTheAddressThatItCheckedWithNoSecondLookUp) {
  settings_.policy.internal = {"registry.invalid"};
  EXPECT_THAT(Connect({registry_, "REGISTRY.invalid.:" + port_}),
              ElementsAre("HTTP/1.1 200", "HTTP/1.1 200"));
  EXPECT_THAT(looked_up_, ElementsAre("registry.invalid"));
  EXPECT_TRUE(WasReached());
}

TEST_F(StageProxyTest, WhatCannotBeLoggedDoesNotHappen) {
  settings_.policy.internal = {"registry.invalid"};
  log_status_ = Error(ErrorCode::kStoreError, "the disk is full");
  EXPECT_THAT(Connect({registry_}), ElementsAre(::testing::Not(StartsWith("HTTP/1.1 200"))));
  EXPECT_FALSE(WasReached());
}

}  // namespace
}  // namespace transom
