#include "common/rpc/certificates.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>

#include "common/base/error.h"

namespace millrace {
namespace {

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, decltype([](T* object) { kFree(object); })>;

template <typename Write>
std::string ToPem(Write write) {
  const Owned<BIO, BIO_free> memory(BIO_new(BIO_s_mem()));
  Check(write(memory.get()) == 1, "OpenSSL writes PEM");
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<size_t>(size)};
}

Certificate SelfSign(X509* certificate, const char* name, EVP_PKEY* key, const EVP_MD* digest) {
  X509_set_version(certificate, X509_VERSION_3);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
  X509_set_pubkey(certificate, key);
  Check(X509_sign(certificate, key, digest) > 0, "OpenSSL signs a certificate");
  return {ToPem([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }),
          ToPem([&](BIO* out) { return PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr); })};
}

void AddExtension(X509* certificate, int kind, const std::string& value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()));
  if (!extension) Fail(Fault::kUser, "a certificate cannot hold '{}'", value);
  X509_add_ext(certificate, extension.get(), -1);
}

bool IsAddress(const std::string& host) {
  return Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(host.c_str())) != nullptr;
}

constexpr long kDaySeconds = 24L * 60 * 60;

}  // namespace

Certificate CertificateOfToken(const std::string& token) {
  // The public key lets anyone test guesses of the token, so each guess is made costly.
  constexpr int kIterations = 20'000;
  constexpr unsigned char kSalt[] = "millrace cluster key 1";
  unsigned char seed[32];
  Check(PKCS5_PBKDF2_HMAC(token.data(), static_cast<int>(token.size()), kSalt, sizeof kSalt, kIterations, EVP_sha256(),
                          sizeof seed, seed) == 1,
        "OpenSSL derives a key");
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed, sizeof seed));

  const Owned<X509, X509_free> certificate(X509_new());
  X509* made = certificate.get();
  ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
  ASN1_TIME_set_string(X509_getm_notBefore(made), "700101000000Z");
  ASN1_TIME_set_string(X509_getm_notAfter(made), "99991231235959Z");
  return SelfSign(made, kClusterHostName, key.get(), nullptr);
}

Certificate NewHostCertificate(const std::vector<std::string>& hosts) {
  // Apple's systems refuse a certificate that lasts more than 825 days.
  constexpr long kDays = 820;
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509, X509_free> certificate(X509_new());
  X509* made = certificate.get();
  uint64_t serial = 0;
  RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial);
  X509_gmtime_adj(X509_getm_notBefore(made), -kDaySeconds);
  X509_gmtime_adj(X509_getm_notAfter(made), kDays * kDaySeconds);
  std::string names;
  for (const std::string& host : hosts) names += (IsAddress(host) ? ",IP:" : ",DNS:") + host;
  AddExtension(made, NID_subject_alt_name, names.substr(1));
  AddExtension(made, NID_basic_constraints, "critical,CA:FALSE");
  AddExtension(made, NID_ext_key_usage, "serverAuth");
  return SelfSign(made, "Millrace JobManager", key.get(), EVP_sha256());
}

bool IsFitFor(const Certificate& certificate, const std::vector<std::string>& hosts) {
  const std::string both = certificate.certificate + certificate.private_key;
  const Owned<BIO, BIO_free> pem(BIO_new_mem_buf(both.data(), static_cast<int>(both.size())));
  const Owned<X509, X509_free> read(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(pem.get(), nullptr, nullptr, nullptr));
  if (!read || !key || X509_check_private_key(read.get(), key.get()) != 1) return false;
  time_t in_a_month = time(nullptr) + 30 * kDaySeconds;
  return X509_cmp_time(X509_get0_notAfter(read.get()), &in_a_month) > 0 &&
         std::ranges::all_of(hosts, [&](const std::string& host) {
           return (IsAddress(host) ? X509_check_ip_asc(read.get(), host.c_str(), 0)
                                   : X509_check_host(read.get(), host.c_str(), 0, 0, nullptr)) == 1;
         });
}

}  // namespace millrace
