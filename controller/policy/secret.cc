#include "controller/policy/secret.h"

#include <cstring>
#include <utility>

namespace transom {
namespace {

constexpr size_t kShortestKey = 8;
constexpr std::string_view kRedacted = "[redacted]";

void Wipe(std::vector<char>& bytes) {
  if (!bytes.empty()) explicit_bzero(bytes.data(), bytes.size());
}

}  // namespace

Secret::Secret(std::string_view value) : bytes_(value.begin(), value.end()) {}

Secret::Secret(Secret&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

Secret& Secret::operator=(Secret&& other) noexcept {
  if (this != &other) {
    Wipe(bytes_);
    bytes_ = std::exchange(other.bytes_, {});
  }
  return *this;
}

Secret::~Secret() { Wipe(bytes_); }

std::string Secret::Redact(std::string_view text) const {
  if (bytes_.size() < kShortestKey) return std::string(text);
  std::string result;
  for (size_t at = text.find(Reveal()); at != std::string_view::npos; at = text.find(Reveal())) {
    result.append(text.substr(0, at)).append(kRedacted);
    text.remove_prefix(at + bytes_.size());
  }
  return result.append(text);
}

bool Secret::AppearsIn(std::string_view text) const {
  return bytes_.size() >= kShortestKey && text.find(Reveal()) != std::string_view::npos;
}

}  // namespace transom
