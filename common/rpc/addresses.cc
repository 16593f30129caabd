#include "common/rpc/addresses.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <memory>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace {

std::string HostAndPort(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

void CheckAddress(const std::string& address) {
  constexpr int kHighestPort = 65535;
  const size_t colon = address.rfind(':');
  const int64_t port = colon == std::string::npos ? 0 : ParseWholeNumber(address.substr(colon + 1)).value_or(0);
  if (colon == 0 || port < 1 || port > kHighestPort || address.find('/') != std::string::npos) {
    Fail(Fault::kUser, "'{}' is not a host and a port, such as 127.0.0.1:6123", Excerpt(address));
  }
}

bool IsLoopback(const std::string& host) {
  constexpr std::string_view kMappedPrefix = "::ffff:";
  if (host.starts_with(kMappedPrefix)) return IsLoopback(host.substr(kMappedPrefix.size()));
  in_addr numeric{};
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &numeric) == 1);
}

bool IsWildcard(const std::string& host) { return host == "0.0.0.0" || host == "::"; }

std::vector<std::string> OwnHosts() {
  char text[NI_MAXHOST] = "";
  gethostname(text, sizeof text - 1);
  std::vector<std::string> hosts = {text};
  ifaddrs* found = nullptr;
  getifaddrs(&found);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces(found, freeifaddrs);
  for (const ifaddrs* entry = found; entry != nullptr; entry = entry->ifa_next) {
    const bool is_known = entry->ifa_addr != nullptr && getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text,
                                                                    sizeof text, nullptr, 0, NI_NUMERICHOST) == 0;
    // An address with a zone means something on one link only.
    if (is_known && std::string_view(text).find('%') == std::string_view::npos) hosts.emplace_back(text);
  }
  return hosts;
}

std::string OwnHostTowards(const std::string& address) {
  std::string host = address.substr(0, address.rfind(':'));
  std::erase_if(host, [](char character) { return character == '[' || character == ']'; });
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), address.c_str() + address.rfind(':') + 1, &hints, &found)) {
    Fail(Fault::kExternal, "cannot resolve {}: {}", host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> peer(found, freeaddrinfo);
  const int probe = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_storage own{};
  auto* own_address = reinterpret_cast<sockaddr*>(&own);
  socklen_t size = sizeof own;
  char text[NI_MAXHOST];
  const bool known = connect(probe, peer->ai_addr, peer->ai_addrlen) == 0 &&
                     getsockname(probe, own_address, &size) == 0 &&
                     getnameinfo(own_address, size, text, sizeof text, nullptr, 0, NI_NUMERICHOST) == 0;
  close(probe);
  if (!known) Fail(Fault::kExternal, "there is no route to {}", address);
  return text;
}

}  // namespace millrace
