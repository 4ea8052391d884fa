#include "common/framing.h"

#include <google/protobuf/message_lite.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

namespace transom {
namespace {

constexpr size_t kMaxDescriptors = 2;
using ControlBuffer = std::array<char, CMSG_SPACE(sizeof(int) * kMaxDescriptors)>;

absl::Status ReceiveExactly(int socket, std::span<char> buffer) {
  while (!buffer.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket, buffer.data(), buffer.size()));
    if (count <= 0) return ErrnoError(count == 0 ? EPIPE : errno, "cannot read from the link");
    buffer = buffer.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace

std::string EncodeFrame(const google::protobuf::MessageLite& message) {
  std::string frame(kFrameHeaderBytes, '\0');
  message.AppendToString(&frame);
  const size_t length = frame.size() - kFrameHeaderBytes;
  for (size_t i = 0; i < kFrameHeaderBytes; ++i) frame[i] = static_cast<char>(length >> (8 * i));
  return frame;
}

absl::StatusOr<size_t> DecodeFrameLength(std::span<const char, kFrameHeaderBytes> header) {
  size_t length = 0;
  for (size_t i = 0; i < kFrameHeaderBytes; ++i) {
    length |= size_t{static_cast<unsigned char>(header[i])} << (8 * i);
  }
  if (length > kMaxFrameBytes) return absl::DataLossError(Cat("a frame of ", length, " bytes"));
  return length;
}

absl::Status SendFrame(int socket, const google::protobuf::MessageLite& message) {
  const std::string frame = EncodeFrame(message);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) return ErrnoError(errno, "cannot write to the link");
    rest.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status ReceiveFrame(int socket, google::protobuf::MessageLite& message) {
  std::array<char, kFrameHeaderBytes> header{};
  RETURN_IF_ERROR(ReceiveExactly(socket, header));
  ASSIGN_OR_RETURN(const size_t length, DecodeFrameLength(header));
  std::string body(length, '\0');
  RETURN_IF_ERROR(ReceiveExactly(socket, body));
  return message.ParseFromString(body) ? absl::OkStatus() : absl::DataLossError("a broken frame");
}

absl::Status SendPacket(int socket, std::string_view text, std::span<const int> descriptors) {
  if (descriptors.size() > kMaxDescriptors) return ErrnoError(EINVAL, "cannot send a packet");
  iovec data{.iov_base = const_cast<char*>(text.data()), .iov_len = text.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) ControlBuffer control{};
  if (!descriptors.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    auto* rights = reinterpret_cast<cmsghdr*>(control.data());
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0) {
    return ErrnoError(errno, "cannot write to the link");
  }
  return absl::OkStatus();
}

absl::StatusOr<Packet> ReceivePacket(int socket) {
  std::array<char, 2048> buffer;
  iovec data{.iov_base = buffer.data(), .iov_len = buffer.size()};
  alignas(cmsghdr) ControlBuffer control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
  if (count <= 0) return ErrnoError(count == 0 ? EPIPE : errno, "cannot read from the link");
  Packet packet{.text = std::string(buffer.data(), count)};
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      packet.descriptors.emplace_back(fd);
    }
  }
  return packet;
}

absl::StatusOr<SocketPair> MakeSocketPair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ErrnoError(errno, "cannot make a socket pair");
  }
  return SocketPair{.near = UniqueFd(ends[0]), .far = UniqueFd(ends[1])};
}

}  // namespace transom
