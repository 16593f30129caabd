#pragma once

#include <string>

namespace millrace {

// Both in PEM.
struct Certificate {
  std::string certificate;
  std::string private_key;
};

inline constexpr char kClusterHostName[] = "cluster.millrace.invalid";

// A self-signed certificate for kClusterHostName whose key follows from the token. Everyone who has the token computes
// the same one, so TLS needs no set-up, and a client sends the token only to a server that has it already.
Certificate CertificateOfToken(const std::string& token);

}  // namespace millrace
