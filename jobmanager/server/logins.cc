#include "jobmanager/server/logins.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/rpc/token.h"

namespace millrace {
namespace {

constexpr int64_t kCodeMs = 60 * 60'000;
constexpr int64_t kPassMs = 24 * kCodeMs;

}  // namespace

std::string Logins::NewCode(int64_t now_ms) {
  const std::lock_guard lock(mutex_);
  code_until_ms_ = now_ms + kCodeMs;
  return code_ = RandomHex(16);
}

std::string Logins::LogIn(const std::string& secret, int64_t now_ms) {
  const std::lock_guard lock(mutex_);
  const bool is_code = now_ms < code_until_ms_ && SameSecret(secret, code_);
  if (is_code) code_until_ms_ = 0;
  return is_code || SameSecret(secret, token_) ? PassUntil(now_ms + kPassMs) : "";
}

bool Logins::Admits(const std::string& header, int64_t now_ms) const {
  if (IsAuthorized(header, token_)) return true;
  const int64_t until_ms = ParseWholeNumber(header.substr(header.rfind('.') + 1)).value_or(0);
  return now_ms < until_ms && IsAuthorized(header, PassUntil(until_ms));
}

std::string Logins::PassUntil(int64_t until_ms) const {
  const std::string claim = fmt::format("millrace pass until {}", until_ms);
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), token_.data(), static_cast<int>(token_.size()),
       reinterpret_cast<const unsigned char*>(claim.data()), claim.size(),
       reinterpret_cast<unsigned char*>(signature.data()), nullptr);
  return fmt::format("{}.{}", absl::BytesToHexString(signature), until_ms);
}

}  // namespace millrace
