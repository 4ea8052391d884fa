#include "controller/policy/prepare_readers.h"

#include "absl/strings/ascii.h"
#include "controller/policy/destination.h"
#include "controller/policy/readers.h"

namespace transom {
namespace {

absl::StatusOr<RegistryCredential> ReadCredential(const Field& field) {
  RETURN_IF_ERROR(field.CheckMembers({"url"}, {"user", "key_file", "key_env"}));
  RegistryCredential credential;
  if (const auto url = field.Member("url")) {
    ASSIGN_OR_RETURN(credential.url, url->Line());
  }
  if (const auto user = field.Member("user")) {
    ASSIGN_OR_RETURN(credential.user, user->Line());
  }
  if (const auto file = field.Member("key_file")) {
    ASSIGN_OR_RETURN(credential.key_file, ReadKeyFile(*file));
  }
  if (const auto variable = field.Member("key_env")) {
    ASSIGN_OR_RETURN(credential.key_env, ReadKeyVariable(*variable));
  }
  if (credential.key_file.empty() == credential.key_env.empty()) {
    return field.Invalid("needs exactly one of key_file and key_env");
  }
  return credential;
}

}  // namespace

absl::StatusOr<std::string> ReadPrepareCommand(const Field& field) {
  ASSIGN_OR_RETURN(std::string command, field.Text());
  if (absl::StripAsciiWhitespace(command).empty()) return field.Invalid("is empty");
  return command;
}

absl::StatusOr<std::vector<std::string>> ReadDestinations(const Field& field) {
  constexpr uint16_t kHttpsPort = 443;
  ASSIGN_OR_RETURN(const std::vector<Field> items, field.Items());
  std::vector<std::string> destinations;
  for (const Field& item : items) {
    ASSIGN_OR_RETURN(const std::string text, item.Line());
    if (text.find('*') != std::string::npos) {
      return item.Invalid(
          "takes no wildcard, since a looked-up name can carry data: list each host");
    }
    const std::optional<Destination> destination = ParseDestination(text, kHttpsPort);
    if (!destination) return item.Invalid("must be HOST or HOST:PORT, with no scheme or path");
    destinations.push_back(destination->Text());
  }
  return destinations;
}

absl::StatusOr<std::vector<std::string>> ReadHosts(const Field& field) {
  ASSIGN_OR_RETURN(const std::vector<Field> items, field.Items());
  std::vector<std::string> hosts;
  for (const Field& item : items) {
    ASSIGN_OR_RETURN(const std::string text, item.Line());
    const std::optional<std::string> host = CanonicalHost(text);
    if (!host) return item.Invalid("must be a host's name, with no scheme, port or wildcard");
    hosts.push_back(*host);
  }
  return hosts;
}

absl::StatusOr<std::vector<RegistryCredential>> ReadCredentials(const Field& field) {
  ASSIGN_OR_RETURN(const std::vector<Field> items, field.Items());
  std::vector<RegistryCredential> credentials;
  for (const Field& item : items) {
    ASSIGN_OR_RETURN(credentials.emplace_back(), ReadCredential(item));
  }
  return credentials;
}

}  // namespace transom
