#include "runner/confine/diagnosis.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "absl/strings/cord.h"
#include "common/files.h"

namespace transom::runner {
namespace {

constexpr char kStepPayload[] = "transom/step";

std::string StepTag(Step step) { return Cat(static_cast<int>(step)); }

bool FailedIn(const absl::Status& failure, Step step) {
  const auto tag = failure.GetPayload(kStepPayload);
  return tag && *tag == StepTag(step);
}

bool SysctlIs(std::string_view name, std::string_view value) {
  return ReadFileAt(AT_FDCWD, Cat("/proc/sys/", name), 64).value_or("") == Cat(value, "\n");
}

std::string AppArmorAdvice(const HostFacts& facts) {
  return Cat(
      "AppArmor restricts user namespaces here (kernel.apparmor_restrict_unprivileged_userns = 1, "
      "as on Ubuntu 24.04). Allow them for Transom's runner alone: put\n"
      "  abi <abi/4.0>,\n  profile transom-runner \"",
      facts.program,
      "\" flags=(unconfined) { userns, }\n"
      "in /etc/apparmor.d/transom-runner, then run "
      "`sudo apparmor_parser -r /etc/apparmor.d/transom-runner`.");
}

std::string PermissionAdvice(const absl::Status& failure, const HostFacts& facts) {
  if (FailedIn(failure, Step::kProc)) {
    return "Parts of /proc are masked, as in a container, so the kernel refuses a fresh one. Start "
           "the container with `--security-opt systempaths=unconfined` (Docker), `--security-opt "
           "unmask=ALL` (Podman) or `procMount: Unmasked` (Kubernetes).";
  }
  if (!facts.is_root && facts.unprivileged_user_namespaces_off) {
    return "User namespaces are switched off for ordinary users. Run "
           "`sudo sysctl kernel.unprivileged_userns_clone=1`.";
  }
  if (!facts.is_root && facts.apparmor_restricts_user_namespaces) return AppArmorAdvice(facts);
  if (facts.is_root && FailedIn(failure, Step::kNamespaces)) {
    return "This root may not make namespaces: it lacks CAP_SYS_ADMIN, as in a container. Run "
           "Transom as an ordinary user, in a container started with `--security-opt "
           "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
           "systempaths=unconfined`.";
  }
  if (facts.under_seccomp && FailedIn(failure, Step::kNamespaces)) {
    return "A seccomp filter around Transom forbids new namespaces. Start the container with "
           "`--security-opt seccomp=unconfined`, or drop RestrictNamespaces= from the systemd "
           "unit. Transom cannot run inside its own sandbox.";
  }
  return "A security module or a chroot forbids it. Look for a denial in the kernel log (`dmesg`); "
         "in a container, pass `--security-opt apparmor=unconfined`; or leave the chroot.";
}

std::string Advice(const absl::Status& failure, const HostFacts& facts) {
  const int error = ErrnoOf(failure);
  if (error == ENOSYS) {
    return "Transom needs Linux 5.12 or later, and no seccomp filter that hides its calls.";
  }
  if (!failure.GetPayload(kStepPayload)) return "";
  if (FailedIn(failure, Step::kNamespaces) && (error == ENOSPC || error == EUSERS)) {
    return facts.user_namespace_quota_is_zero
               ? "User namespaces are switched off (user.max_user_namespaces = 0). Run "
                 "`sudo sysctl user.max_user_namespaces=15000`."
               : "A namespace quota is used up. Raise user.max_user_namespaces or its neighbours "
                 "in /proc/sys/user; a sandbox takes two user and two mount namespaces.";
  }
  if (FailedIn(failure, Step::kNamespaces) && error == EINVAL) {
    return "This kernel lacks a kind of namespace. Use one built with CONFIG_USER_NS, "
           "CONFIG_PID_NS and CONFIG_NET_NS.";
  }
  if (FailedIn(failure, Step::kIdentity) && error == EINVAL) {
    return "No unprivileged id exists here for the sandbox to take. Run Transom as an ordinary "
           "user.";
  }
  if (FailedIn(failure, Step::kOverlay) && error == ENODEV) {
    return "This kernel has no overlay file system loaded. Run `sudo modprobe overlay`.";
  }
  if (FailedIn(failure, Step::kOverlay) && error == EINVAL) {
    return "The file system of Transom's state folder cannot hold an overlay (NFS and a "
           "container's "
           "own root cannot). Set TRANSOM_HOME to a folder on ext4, XFS or Btrfs, such as a "
           "volume.";
  }
  if (FailedIn(failure, Step::kPivot) && error == EINVAL) {
    return "Transom runs in a chroot or on an initramfs. Run it on an ordinary root file system.";
  }
  return error == EPERM || error == EACCES ? PermissionAdvice(failure, facts) : "";
}

}  // namespace

absl::Status InStep(Step step, absl::Status status) {
  status.SetPayload(kStepPayload, absl::Cord(StepTag(step)));
  return status;
}

absl::Status StepError(Step step, int error_number, std::string_view operation) {
  return InStep(step, ErrnoError(error_number, operation));
}

HostFacts ReadHostFacts() {
  return {.is_root = geteuid() == 0,
          .apparmor_restricts_user_namespaces =
              SysctlIs("kernel/apparmor_restrict_unprivileged_userns", "1"),
          .unprivileged_user_namespaces_off = SysctlIs("kernel/unprivileged_userns_clone", "0"),
          .user_namespace_quota_is_zero = SysctlIs("user/max_user_namespaces", "0"),
          .under_seccomp = prctl(PR_GET_SECCOMP) > 0,
          .program = RealPath("/proc/self/exe").value_or("/usr/bin/transom-runner")};
}

std::string Diagnose(const absl::Status& failure, const HostFacts& facts) {
  const std::string advice = Advice(failure, facts);
  return Cat(MessageOf(failure), advice.empty() ? "." : ". ", advice);
}

}  // namespace transom::runner
