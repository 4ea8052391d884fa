#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace transom {

// The documented values of `error.code` in a run record.
enum class ErrorCode {
  kUsage,
  kBadPolicy,
  kMissingKey,
  kKeyRefused,
  kGatewayUnreachable,
  kGatewayError,
  kBadWorkspace,
  kWorkspaceTooLarge,
  kSandboxUnavailable,
  kRunnerFailed,
  kChangeTooLarge,
  kLimitExceeded,
  kLimitNotEnforced,
  kBudgetExceeded,
  kTimedOut,
  kCancelled,
  kInterrupted,
  kNotFound,
  kConflict,
  kUnauthenticated,
  kForbidden,
  kDenied,
  kOverloaded,
  kShuttingDown,
  kRepeatedRequest,
  kObjection,
  kBadBundle,
  kInvalidOutput,
  kRefused,
  kInputTooLarge,
  kRateLimited,
  kPrepareFailed,
  kFileError,
  kStoreError,
  kInternal,
};

// `message` is for a person: it gives the cause and then the fix.
absl::Status Error(ErrorCode code, std::string_view message);

// kInternal for a status that Error did not make.
ErrorCode CodeOf(const absl::Status& status);
std::string_view CodeName(ErrorCode code);
ErrorCode CodeNamed(std::string_view name);

// Gives `status` this code unless it is OK or already has one.
absl::Status WithDefaultCode(ErrorCode code, const absl::Status& status);

// "<operation>: <strerror>". ErrnoOf gives the number back, or 0 for any other status.
absl::Status ErrnoError(int error_number, std::string_view operation);
int ErrnoOf(const absl::Status& status);

// A kFileError that has an errno too, and the canonical code that is nearest to it.
absl::Status FileError(int error_number, std::string_view operation);

std::string_view MessageOf(const absl::Status& status);

// Debian's abseil has a string_view of its own, which does not convert from the standard one.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view FromAbsl(absl::string_view text) { return {text.data(), text.size()}; }

namespace status_internal {
inline absl::string_view Piece(std::string_view text) { return ToAbsl(text); }
template <typename T>
const T& Piece(const T& value) {
  return value;
}
}  // namespace status_internal

// absl::StrCat that also takes std::string_view.
template <typename... Pieces>
std::string Cat(const Pieces&... pieces) {
  return absl::StrCat(status_internal::Piece(pieces)...);
}

}  // namespace transom

#define TRANSOM_JOIN_INNER(a, b) a##b
#define TRANSOM_JOIN(a, b) TRANSOM_JOIN_INNER(a, b)
#define TRANSOM_LEAVE_IF_ERROR(leave, ...)          \
  do {                                              \
    absl::Status transom_status = (__VA_ARGS__);    \
    if (!transom_status.ok()) leave transom_status; \
  } while (false)
#define TRANSOM_ASSIGN_OR_LEAVE(leave, result, target, ...) \
  auto result = (__VA_ARGS__);                              \
  if (!result.ok()) leave result.status();                  \
  target = *std::move(result)

#define RETURN_IF_ERROR(...) TRANSOM_LEAVE_IF_ERROR(return, __VA_ARGS__)
#define CO_RETURN_IF_ERROR(...) TRANSOM_LEAVE_IF_ERROR(co_return, __VA_ARGS__)
#define ASSIGN_OR_RETURN(target, ...) \
  TRANSOM_ASSIGN_OR_LEAVE(return, TRANSOM_JOIN(result_, __LINE__), target, __VA_ARGS__)
#define CO_ASSIGN_OR_RETURN(target, ...) \
  TRANSOM_ASSIGN_OR_LEAVE(co_return, TRANSOM_JOIN(result_, __LINE__), target, __VA_ARGS__)
