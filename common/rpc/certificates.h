#pragma once

#include <string>
#include <vector>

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

// A self-signed certificate with a new key, for these names and addresses, of a kind that browsers take.
Certificate NewHostCertificate(const std::vector<std::string>& hosts);
// Whether it is whole, names each of the hosts, and has a month or more left.
bool IsFitFor(const Certificate& certificate, const std::vector<std::string>& hosts);

}  // namespace millrace
