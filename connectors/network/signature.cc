#include "connectors/network/signature.h"

#include <absl/strings/escaping.h>
#include <openssl/hmac.h>

#include "common/base/error.h"

namespace millrace::network {

std::string Base64(std::string_view bytes) { return absl::Base64Escape({bytes.data(), bytes.size()}); }

std::vector<sdk::Option> Signature::WithOptions(std::vector<sdk::Option> others) {
  using sdk::Option;
  others.insert(
      others.end(),
      {Option::Secret("hmac.secret", "The key with which requests are signed."),
       Option::String("hmac.header", "The header that holds the signature.").Default("X-Signature"),
       Option::Enum("hmac.algorithm", {"sha256", "sha512", "sha1"}, "The signature's hash.").Default("sha256"),
       Option::Enum("hmac.encoding", {"hex", "base64"}, "How the signature is spelt.").Default("hex"),
       Option::String("hmac.prefix", "Text before the signature, such as 'sha256='."),
       Option::String("hmac.timestamp-header",
                      "A header with the time in Unix seconds, which is then signed too, with a dot after it.")});
  return others;
}

Signature::Signature(const sdk::Options& options)
    : secret_(options.String("hmac.secret")),
      header_(options.String("hmac.header")),
      time_header_(options.String("hmac.timestamp-header")),
      algorithm_(options.String("hmac.algorithm")),
      prefix_(options.String("hmac.prefix")),
      is_hex_(options.String("hmac.encoding") == "hex") {
  if (options.Has("hmac.secret") && secret_.empty()) Fail(Fault::kUser, "option 'hmac.secret' is empty");
}

std::string Signature::Of(std::string_view content, std::string_view time) const {
  std::string timed;
  if (!time_header_.empty()) content = timed.append(time).append(".").append(content);
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  Check(HMAC(EVP_get_digestbyname(algorithm_.c_str()), secret_.data(), static_cast<int>(secret_.size()),
             reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest, &size) != nullptr,
        "an HMAC can be computed");
  const std::string bytes(digest, digest + size);
  return prefix_ + (is_hex_ ? absl::BytesToHexString(bytes) : Base64(bytes));
}

}  // namespace millrace::network
