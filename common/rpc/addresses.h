#pragma once

#include <string>
#include <vector>

namespace millrace {

// "host:port", or "[::1]:port".
std::string HostAndPort(const std::string& host, int port);
// Throws Error(kUser) unless it is a host and a port.
void CheckAddress(const std::string& address);
bool IsLoopback(const std::string& host);
bool IsWildcard(const std::string& host);
// This machine's name, then its addresses.
std::vector<std::string> OwnHosts();
// This machine's address on its route to "host:port". Nothing is sent. Throws Error(kExternal).
std::string OwnHostTowards(const std::string& address);

}  // namespace millrace
