#include "common/rpc/token_certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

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
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
  ASN1_TIME_set_string(X509_getm_notBefore(made), "700101000000Z");
  ASN1_TIME_set_string(X509_getm_notAfter(made), "99991231235959Z");
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(kClusterHostName), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));
  X509_set_pubkey(made, key.get());
  Check(X509_sign(made, key.get(), nullptr) > 0, "OpenSSL signs a certificate");

  return {ToPem([&](BIO* out) { return PEM_write_bio_X509(out, made); }), ToPem([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

}  // namespace millrace
