#include "runner/confine/seccomp.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/runner/confine/in_child.h"

namespace transom::runner {
namespace {

int Filtered(const std::function<long()>& attempt) {
  static const SyscallFilter kFilter = SyscallFilter::Compile().value();
  return ErrnoBehind([] { return kFilter.Install(); }, attempt);
}

int Unfiltered(const std::function<long()>& attempt) {
  return ErrnoBehind(absl::OkStatus, attempt);
}

// Every attempt has invalid arguments, so that it does nothing when it reaches the kernel.
struct Refusal {
  const char* name;
  int error;
  long (*attempt)();
};

class SeccompTest : public testing::TestWithParam<Refusal> {};

TEST_P(SeccompTest, AnswersBeforeTheKernelDoes) {
  EXPECT_EQ(Filtered(GetParam().attempt), GetParam().error);
  if (Unfiltered(GetParam().attempt) == GetParam().error) {
    GTEST_SKIP() << "this host gives the same answer without the filter";
  }
}

constexpr Refusal kRefusals[] = {
    {"mount", ENOSYS, [] { return syscall(SYS_mount, 0, 0, 0, 0, 0); }},
    {"setns", ENOSYS, [] { return syscall(SYS_setns, -1, 0); }},
    {"keyctl", ENOSYS, [] { return syscall(SYS_keyctl, -1, 0, 0, 0, 0); }},
    {"bpf", ENOSYS, [] { return syscall(SYS_bpf, -1, 0, 0); }},
    {"io_uring", ENOSYS, [] { return syscall(SYS_io_uring_setup, 0, 0); }},
    {"file_handles", ENOSYS, [] { return syscall(SYS_open_by_handle_at, -1, 0, 0); }},
    {"clone3", ENOSYS, [] { return syscall(SYS_clone3, 0, 0); }},
    {"clone_user", EPERM, [] { return syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0); }},
    {"unshare_user", EPERM, [] { return syscall(SYS_unshare, CLONE_NEWUSER | 1); }},
    {"typing_into_a_terminal", EPERM, [] { return syscall(SYS_ioctl, -1, TIOCSTI, 0); }},
    {"with_high_bits", EPERM, [] { return syscall(SYS_ioctl, -1, (1UL << 32) | TIOCSTI, 0); }},
    {"vsock", EAFNOSUPPORT, [] { return syscall(SYS_socket, AF_VSOCK, -1, 0); }},
    {"packet", EAFNOSUPPORT, [] { return syscall(SYS_socket, AF_PACKET, -1, 0); }},
};

INSTANTIATE_TEST_SUITE_P(Calls, SeccompTest, testing::ValuesIn(kRefusals),
                         [](const auto& row) { return row.param.name; });

TEST(SeccompAllowsTest, OrdinarySocketsAndIoctls) {
  for (const int family : {AF_UNIX, AF_INET, AF_NETLINK}) {
    EXPECT_EQ(Filtered([family] { return socket(family, SOCK_DGRAM, 0); }), 0) << family;
  }
  EXPECT_EQ(Filtered([] { return ioctl(-1, FIONREAD, nullptr); }), EBADF);
}

#ifdef __x86_64__
TEST(SeccompArchitectureTest, TheOtherEntriesEndTheProcess) {
  constexpr long kX32Bit = 0x40000000;
  EXPECT_EQ(Filtered([] { return syscall(kX32Bit | SYS_getpid); }), -SIGSYS);
  const auto getpid_of_i386 = [] {
    long result = 20;
    asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    return result;
  };
  if (Unfiltered(getpid_of_i386) != 0) GTEST_SKIP() << "this kernel has no 32-bit entry";
  EXPECT_EQ(Filtered(getpid_of_i386), -SIGSYS);
}
#endif

}  // namespace
}  // namespace transom::runner
