#include "common/framing.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "common/files.h"
#include "transom/runner/tools.pb.h"

namespace transom {
namespace {

TEST(FramingTest, CarriesAMessageAndThenReportsTheClosedPeer) {
  SocketPair sockets = MakeSocketPair(SOCK_STREAM).value();
  runner::ToolResult message;
  message.set_text(std::string(1000, '\xff'));
  ASSERT_EQ(SendFrame(sockets.near.get(), message), absl::OkStatus());
  sockets.near.Reset();

  runner::ToolResult received;
  ASSERT_EQ(ReceiveFrame(sockets.far.get(), received), absl::OkStatus());
  EXPECT_EQ(received.text(), message.text());
  EXPECT_EQ(ErrnoOf(ReceiveFrame(sockets.far.get(), received)), EPIPE);
  EXPECT_EQ(ErrnoOf(SendFrame(sockets.far.get(), message)), EPIPE);
}

TEST(FramingTest, RefusesAHugeLengthWithoutWaitingForItsBody) {
  const SocketPair sockets = MakeSocketPair(SOCK_STREAM).value();
  ASSERT_EQ(WriteAll(sockets.near.get(), "\xff\xff\xff\xff"), absl::OkStatus());
  runner::ToolResult received;
  EXPECT_TRUE(absl::IsDataLoss(ReceiveFrame(sockets.far.get(), received)));
}

}  // namespace
}  // namespace transom
