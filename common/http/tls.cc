#include "common/http/tls.h"

#include <absl/strings/escaping.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/rpc/certificates.h"

namespace millrace {
namespace {

void CheckLoaded(bool loaded, const char* what, const std::string& path) {
  if (loaded) return;
  const unsigned long code = ERR_get_error();
  const char* reason = ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  Fail(Fault::kUser, "cannot use {} as the {}, in PEM: {}", path, what, reason != nullptr ? reason : "it holds none");
}

}  // namespace

TlsContext MakeServerTls(const TlsFiles& files) {
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* made = context.get();
  ERR_clear_error();
  SSL_CTX_set_min_proto_version(made, TLS1_2_VERSION);
  SSL_CTX_set_options(made, SSL_OP_NO_RENEGOTIATION);
  // A daemon must not ask its terminal for a key's password.
  SSL_CTX_set_default_passwd_cb(made, [](char*, int, int, void*) { return 0; });
  CheckLoaded(SSL_CTX_use_certificate_chain_file(made, files.certificate.c_str()) == 1, "certificate",
              files.certificate);
  CheckLoaded(SSL_CTX_use_PrivateKey_file(made, files.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(made) == 1,
              "certificate's key", files.key);
  if (files.authority.empty()) return context;

  CheckLoaded(SSL_CTX_load_verify_file(made, files.authority.c_str()) == 1, "peers' authority", files.authority);
  SSL_CTX_set_client_CA_list(made, SSL_load_client_CA_file(files.authority.c_str()));
  SSL_CTX_set_verify(made, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without it, a client that resumes a session is refused.
  constexpr unsigned char kSessionScope[] = "millrace";
  SSL_CTX_set_session_id_context(made, kSessionScope, sizeof kSessionScope);
  return context;
}

TlsFiles KeepOwnCertificate(const std::string& folder, const std::vector<std::string>& hosts) {
  TlsFiles files{folder + "/certificate.pem", folder + "/key.pem"};
  const bool exists = std::filesystem::exists(files.certificate) && std::filesystem::exists(files.key);
  if (exists && IsFitFor({ReadFile(files.certificate), ReadFile(files.key)}, hosts)) return files;
  std::filesystem::create_directories(folder);
  std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
  const Certificate made = NewHostCertificate(hosts);
  WriteFile(files.key, made.private_key);
  std::filesystem::permissions(files.key, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  WriteFile(files.certificate, made.certificate);
  return files;
}

std::string FingerprintOf(const TlsContext& context) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  X509_digest(SSL_CTX_get0_certificate(context.get()), EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()),
              nullptr);
  return absl::BytesToHexString(digest);
}

}  // namespace millrace
