#include "controller/gateway/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "controller/gateway/saved_value.h"

namespace transom {
namespace {

constexpr size_t kMaxCredentialBytes = 255;  // What SOCKS can carry.

// The lower-case name wins, as in curl and Python.
std::string ProxyVariable(const Environment& environment, const std::string& lower_case) {
  const bool is_set = !SavedValue(Lookup(environment, lower_case)).empty();
  return is_set ? lower_case : absl::AsciiStrToUpper(lower_case);
}

// The 4 or 16 bytes of an IP address, or none.
std::string AddressBytes(const std::string& text) {
  std::array<char, sizeof(in6_addr)> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return {bytes.data(), sizeof(in_addr)};
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return {bytes.data(), bytes.size()};
  return "";
}

// `range` is an address, with or without "/bits".
bool IsInRange(const std::string& address, const std::string& range) {
  const size_t slash = range.find('/');
  const std::string network = AddressBytes(range.substr(0, slash));
  size_t bits = network.size() * CHAR_BIT;
  if (slash != std::string::npos && !absl::SimpleAtoi(range.substr(slash + 1), &bits)) return false;
  if (network.size() != address.size() || bits > network.size() * CHAR_BIT) return false;
  for (size_t bit = 0; bit < bits; ++bit) {
    const int mask = 0x80 >> (bit % CHAR_BIT);
    if (((address[bit / CHAR_BIT] ^ network[bit / CHAR_BIT]) & mask) != 0) return false;
  }
  return true;
}

bool EntryCovers(std::string entry, const BaseUrl& url) {
  if (entry == "*") return true;
  if (const size_t scheme = entry.find("://"); scheme != std::string::npos)
    entry.erase(0, scheme + 3);
  const size_t colon = entry.rfind(':');
  if (colon != std::string::npos && (entry.find(':') == colon || entry[colon - 1] == ']')) {
    if (entry.substr(colon + 1) != Cat(url.port)) return false;
    entry.resize(colon);
  }
  std::erase_if(entry, [](char c) { return c == '[' || c == ']'; });
  if (const std::string address = AddressBytes(url.host); !address.empty()) {
    return IsInRange(address, entry) || (entry == "localhost" && url.IsLoopback());
  }
  entry.erase(0, entry.find_first_not_of("*."));
  const auto dotted = [](const std::string& name) {
    return Cat(".", name, name.ends_with('.') ? "" : ".");
  };
  return !entry.empty() && dotted(url.host).ends_with(dotted(entry));
}

// A "%" that starts no escape stands for itself, since people paste passwords as they are.
Secret PercentDecoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    if (text[i] == '%' && digits.size() == 2 && std::ranges::all_of(digits, absl::ascii_isxdigit)) {
      plain += absl::HexStringToBytes(ToAbsl(digits));
      i += 2;
    } else {
      plain += text[i];
    }
  }
  return Secret(plain);
}

absl::StatusOr<Proxy> ParseProxy(std::string_view text, const std::string& variable) {
  Proxy proxy = {.variable = variable};
  std::string scheme = "http";
  if (const size_t end = text.find("://"); end != std::string_view::npos) {
    scheme = absl::AsciiStrToLower(ToAbsl(text.substr(0, end)));
    text.remove_prefix(end + 3);
  }
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    const size_t colon = std::min(text.find(':'), at);
    proxy.user = PercentDecoded(text.substr(0, colon));
    if (colon < at) proxy.password = PercentDecoded(text.substr(colon + 1, at - colon - 1));
    text.remove_prefix(at + 1);
  }
  proxy.socks = scheme == "socks5" || scheme == "socks5h" || scheme == "socks";
  const absl::StatusOr<BaseUrl> url = ParseBaseUrl(Cat(proxy.socks ? "http" : scheme, "://", text));
  const size_t longest = std::max(proxy.user.Reveal().size(), proxy.password.Reveal().size());
  if (!url.ok() || (proxy.socks && longest > kMaxCredentialBytes)) {
    return Error(
        ErrorCode::kUsage,
        Cat(variable,
            " is not the address of an http://, https:// or socks5:// proxy. Write it like "
            "http://user:password@proxy.example:3128, or unset it."));
  }
  proxy.url = *url;
  constexpr uint16_t kSocksPort = 1080;
  if (proxy.socks && text.find(Cat(":", url->port)) == std::string_view::npos) {
    proxy.url.port = kSocksPort;
  }
  return proxy;
}

}  // namespace

std::string Proxy::Display() const { return Cat(url.HostAndPort(), " (", variable, ")"); }

bool IsAddressInRange(const std::string& address, const std::string& range) {
  const std::string bytes = AddressBytes(address);
  return !bytes.empty() && IsInRange(bytes, range);
}

bool IsExemptFromProxy(const BaseUrl& url, std::string_view list) {
  const std::vector<std::string> entries = absl::StrSplit(
      absl::AsciiStrToLower(ToAbsl(list)), absl::ByAnyChar(", \t;"), absl::SkipEmpty());
  return std::ranges::any_of(entries,
                             [&url](const auto& entry) { return EntryCovers(entry, url); });
}

absl::StatusOr<std::optional<Proxy>> ChooseProxy(const BaseUrl& gateway,
                                                 const Environment& environment) {
  const std::string variable = ProxyVariable(environment, "https_proxy");
  const std::string address = Lookup(environment, variable);
  const std::string exempt = Lookup(environment, ProxyVariable(environment, "no_proxy"));
  // A proxy would read the key out of plain HTTP.
  if (!gateway.tls || SavedValue(address).empty() ||
      IsExemptFromProxy(gateway, SavedValue(exempt))) {
    return std::nullopt;
  }
  absl::StatusOr<Proxy> proxy = ParseProxy(SavedValue(address), variable);
  // To a proxy on another machine, loopback is that machine.
  if (gateway.IsLoopback() && !(proxy.ok() && proxy->url.IsLoopback())) return std::nullopt;
  if (!proxy.ok()) return proxy.status();
  return *std::move(proxy);
}

}  // namespace transom
