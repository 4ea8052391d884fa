#include "common/status.h"

#include <array>
#include <string>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"

namespace transom {
namespace {

constexpr char kCodePayload[] = "transom/code";
constexpr char kErrnoPayload[] = "transom/errno";

struct CodeRow {
  ErrorCode code;
  const char* name;
  absl::StatusCode canonical;
};

using Canonical = absl::StatusCode;
constexpr auto kCodes = std::to_array<CodeRow>({
    {ErrorCode::kUsage, "usage", Canonical::kInvalidArgument},
    {ErrorCode::kBadPolicy, "bad_policy", Canonical::kInvalidArgument},
    {ErrorCode::kMissingKey, "missing_key", Canonical::kFailedPrecondition},
    {ErrorCode::kKeyRefused, "key_refused", Canonical::kFailedPrecondition},
    {ErrorCode::kGatewayUnreachable, "gateway_unreachable", Canonical::kUnavailable},
    {ErrorCode::kGatewayError, "gateway_error", Canonical::kUnavailable},
    {ErrorCode::kBadWorkspace, "bad_workspace", Canonical::kInvalidArgument},
    {ErrorCode::kWorkspaceTooLarge, "workspace_too_large", Canonical::kResourceExhausted},
    {ErrorCode::kSandboxUnavailable, "sandbox_unavailable", Canonical::kFailedPrecondition},
    {ErrorCode::kRunnerFailed, "runner_failed", Canonical::kAborted},
    {ErrorCode::kChangeTooLarge, "change_too_large", Canonical::kResourceExhausted},
    {ErrorCode::kLimitExceeded, "limit_exceeded", Canonical::kResourceExhausted},
    {ErrorCode::kLimitNotEnforced, "limit_not_enforced", Canonical::kFailedPrecondition},
    {ErrorCode::kBudgetExceeded, "budget_exceeded", Canonical::kResourceExhausted},
    {ErrorCode::kTimedOut, "timed_out", Canonical::kDeadlineExceeded},
    {ErrorCode::kCancelled, "cancelled", Canonical::kCancelled},
    {ErrorCode::kInterrupted, "interrupted", Canonical::kAborted},
    {ErrorCode::kNotFound, "not_found", Canonical::kNotFound},
    {ErrorCode::kConflict, "conflict", Canonical::kFailedPrecondition},
    {ErrorCode::kUnauthenticated, "unauthenticated", Canonical::kUnauthenticated},
    {ErrorCode::kForbidden, "forbidden", Canonical::kPermissionDenied},
    {ErrorCode::kDenied, "denied", Canonical::kPermissionDenied},
    {ErrorCode::kOverloaded, "overloaded", Canonical::kResourceExhausted},
    {ErrorCode::kShuttingDown, "shutting_down", Canonical::kUnavailable},
    {ErrorCode::kRepeatedRequest, "repeated_request", Canonical::kAlreadyExists},
    {ErrorCode::kObjection, "objection", Canonical::kFailedPrecondition},
    {ErrorCode::kBadBundle, "bad_bundle", Canonical::kInvalidArgument},
    {ErrorCode::kInvalidOutput, "invalid_output", Canonical::kFailedPrecondition},
    {ErrorCode::kRefused, "refused", Canonical::kFailedPrecondition},
    {ErrorCode::kInputTooLarge, "input_too_large", Canonical::kInvalidArgument},
    {ErrorCode::kRateLimited, "rate_limited", Canonical::kResourceExhausted},
    {ErrorCode::kPrepareFailed, "prepare_failed", Canonical::kFailedPrecondition},
    {ErrorCode::kFileError, "file_error", Canonical::kFailedPrecondition},
    {ErrorCode::kStoreError, "store_error", Canonical::kInternal},
    {ErrorCode::kInternal, "internal", Canonical::kInternal},
});

const CodeRow& RowOf(ErrorCode code) {
  for (const CodeRow& row : kCodes) {
    if (row.code == code) return row;
  }
  return kCodes.back();
}

}  // namespace

absl::Status Error(ErrorCode code, std::string_view message) {
  const CodeRow& row = RowOf(code);
  absl::Status status(row.canonical, ToAbsl(message));
  status.SetPayload(kCodePayload, absl::Cord(row.name));
  return status;
}

ErrorCode CodeNamed(std::string_view name) {
  for (const CodeRow& row : kCodes) {
    if (name == row.name) return row.code;
  }
  return ErrorCode::kInternal;
}

ErrorCode CodeOf(const absl::Status& status) {
  return CodeNamed(std::string(status.GetPayload(kCodePayload).value_or(absl::Cord())));
}

std::string_view CodeName(ErrorCode code) { return RowOf(code).name; }

absl::Status WithDefaultCode(ErrorCode code, const absl::Status& status) {
  if (status.ok() || status.GetPayload(kCodePayload)) return status;
  return Error(code, MessageOf(status));
}

absl::Status ErrnoError(int error_number, std::string_view operation) {
  absl::Status status =
      absl::UnknownError(Cat(operation, ": ", std::generic_category().message(error_number)));
  status.SetPayload(kErrnoPayload, absl::Cord(Cat(error_number)));
  return status;
}

absl::Status FileError(int error_number, std::string_view operation) {
  absl::Status status(absl::ErrnoToStatusCode(error_number),
                      ErrnoError(error_number, operation).message());
  status.SetPayload(kCodePayload, absl::Cord(RowOf(ErrorCode::kFileError).name));
  status.SetPayload(kErrnoPayload, absl::Cord(Cat(error_number)));
  return status;
}

int ErrnoOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kErrnoPayload);
  int number = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &number) ? number : 0;
}

std::string_view MessageOf(const absl::Status& status) { return FromAbsl(status.message()); }

}  // namespace transom
