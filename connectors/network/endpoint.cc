#include "connectors/network/endpoint.h"

#include <fcntl.h>
#include <netdb.h>

#include <climits>
#include <functional>
#include <memory>

namespace millrace::network {
namespace {

// A socket for the first of the host's addresses with which `prepare` succeeds.
Descriptor OpenSocket(const char* action, const std::string& host, int64_t port, int type,
                      const std::function<bool(int, const addrinfo&)>& prepare) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = type};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first); error != 0) {
    Fail(Fault::kExternal, "cannot {} {}: {}", action, NameOf(host, port), gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(first, freeaddrinfo);
  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    Descriptor opened(socket(address->ai_family, type | SOCK_CLOEXEC, 0));
    if (opened && prepare(opened.get(), *address) && fcntl(opened.get(), F_SETFL, O_NONBLOCK) == 0) return opened;
    error = errno;
  }
  FailSystemCall(action, NameOf(host, port), error);
}

void Enable(int socket, int option) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, option, &on, sizeof on);
}

}  // namespace

std::string NameOf(const std::string& host, int64_t port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::string NameOf(const sockaddr_storage& address) {
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "0";
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host, sizeof host, port, sizeof port,
              NI_NUMERICHOST | NI_NUMERICSERV);
  return NameOf(host, std::atoi(port));
}

Descriptor Listen(const sdk::Table& table, const std::string& host, int64_t port, int type) {
  Descriptor listening = OpenSocket("listen on", host, port, type, [type](int socket, const addrinfo& address) {
    // For UDP this would let two jobs share a port, and one of them get nothing.
    if (type == SOCK_STREAM) Enable(socket, SO_REUSEADDR);
    Enable(socket, SO_KEEPALIVE);
    return bind(socket, address.ai_addr, address.ai_addrlen) == 0 &&
           (type != SOCK_STREAM || listen(socket, SOMAXCONN) == 0);
  });
  char machine[HOST_NAME_MAX + 1] = "";
  gethostname(machine, HOST_NAME_MAX);
  table.Note(fmt::format("port {}", port),
             fmt::format("listening on {}, in process {} on {}", NameOf(host, port), getpid(), machine));
  return listening;
}

Descriptor Connect(const std::string& host, int64_t port) {
  return OpenSocket("connect to", host, port, SOCK_STREAM, [](int socket, const addrinfo& address) {
    Enable(socket, SO_KEEPALIVE);
    return connect(socket, address.ai_addr, address.ai_addrlen) == 0;
  });
}

}  // namespace millrace::network
