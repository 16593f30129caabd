#pragma once

#include <memory>
#include <string>
#include <vector>

struct ssl_ctx_st;

namespace millrace {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// Paths of PEM files.
struct TlsFiles {
  std::string certificate;  // With its chain.
  std::string key;
  std::string authority;  // That peers' certificates must come from.
  bool operator==(const TlsFiles&) const = default;
};

// With an authority, clients need a certificate. Throws Error(kUser) for a file that will not do.
TlsContext MakeServerTls(const TlsFiles& files);

// A self-signed certificate in `folder`, which is kept until it nears its end or lacks one of the hosts.
TlsFiles KeepOwnCertificate(const std::string& folder, const std::vector<std::string>& hosts);

// The SHA-256 of the certificate, as browsers show it.
std::string FingerprintOf(const TlsContext& context);

}  // namespace millrace
