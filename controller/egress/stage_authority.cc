#include "controller/egress/stage_authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "absl/strings/str_join.h"
#include "controller/gateway/base_url.h"
#include "controller/workspace/digest.h"

namespace transom {
namespace {

using OwnedKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using OwnedCertificate = std::unique_ptr<X509, decltype(&X509_free)>;
using OwnedStream = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr long kDaySeconds = 24L * 60 * 60;

OwnedKey NewKey() { return {EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free}; }

bool AddExtensions(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    if (extension == nullptr || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

// With no `issuer`, it signs itself. Null on failure.
OwnedCertificate Issue(const std::string& name, EVP_PKEY* key, X509* issuer, EVP_PKEY* issuers_key,
                       const Extensions& extensions) {
  OwnedCertificate owner(X509_new(), X509_free);
  X509* made = owner.get();
  if (issuer == nullptr) issuer = made;
  const auto* bytes = reinterpret_cast<const unsigned char*>(name.c_str());
  const bool is_whole =
      made != nullptr && key != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(made), issuer == made ? 1 : 2) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(made), -kDaySeconds) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made), 30 * kDaySeconds) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC, bytes, -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(made, key) == 1 && AddExtensions(made, issuer, extensions) &&
      X509_sign(made, issuers_key, EVP_sha256()) > 0;
  if (!is_whole) owner.reset();
  return owner;
}

std::string PemOf(const X509* certificate) {
  const OwnedStream stream(BIO_new(BIO_s_mem()), BIO_free);
  if (stream == nullptr || PEM_write_bio_X509(stream.get(), certificate) != 1) return "";
  char* text = nullptr;
  const long size = BIO_get_mem_data(stream.get(), &text);
  return {text, static_cast<size_t>(size)};
}

}  // namespace

absl::StatusOr<StageAuthority> StageAuthority::Make(const std::vector<std::string>& hosts) {
  const auto failure = [] {
    ERR_clear_error();
    return absl::InternalError("OpenSSL cannot make a certificate for the registries");
  };
  const OwnedKey authoritys_key = NewKey();
  const OwnedCertificate authority = Issue(Cat("Transom prepare stage ", RandomId()),
                                           authoritys_key.get(), nullptr, authoritys_key.get(),
                                           {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                            {NID_key_usage, "critical,keyCertSign"},
                                            {NID_subject_key_identifier, "hash"}});
  if (authority == nullptr) return failure();

  const std::string names =
      absl::StrJoin(hosts, ",", [](std::string* list, const std::string& host) {
        *list += Cat(IsIpAddress(host) ? "IP:" : "DNS:", host);
      });
  const OwnedKey key = NewKey();
  const OwnedCertificate certificate =
      Issue("Transom proxy", key.get(), authority.get(), authoritys_key.get(),
            {{NID_basic_constraints, "critical,CA:FALSE"},
             {NID_key_usage, "critical,digitalSignature"},
             {NID_ext_key_usage, "serverAuth"},
             {NID_authority_key_identifier, "keyid"},
             {NID_subject_alt_name, names}});
  StageAuthority made{PemOf(authority.get()), {SSL_CTX_new(TLS_server_method()), SSL_CTX_free}};
  if (certificate == nullptr || made.server == nullptr ||
      SSL_CTX_set_min_proto_version(made.server.get(), TLS1_2_VERSION) != 1 ||
      SSL_CTX_use_certificate(made.server.get(), certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(made.server.get(), key.get()) != 1) {
    return failure();
  }
  return made;
}

std::string CertificatesIn(const std::string& file) {
  const char* name = file.empty() ? X509_get_default_cert_file() : file.c_str();
  const OwnedStream stream(BIO_new_file(name, "re"), BIO_free);
  std::string all;
  while (stream != nullptr) {
    const OwnedCertificate next(PEM_read_bio_X509(stream.get(), nullptr, nullptr, nullptr),
                                X509_free);
    if (next == nullptr) break;
    all += PemOf(next.get());
  }
  ERR_clear_error();
  return all;
}

}  // namespace transom
