#include "common/base/secrets.h"

#include <absl/strings/escaping.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "common/base/error.h"

namespace millrace {

std::string RandomHex(size_t bytes) {
  std::string random(bytes, '\0');
  Check(getentropy(random.data(), bytes) == 0, "the system gives random bytes");
  return absl::BytesToHexString(random);
}

std::string Sha256Hex(std::string_view content) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest);
}

bool SameSecret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace millrace
