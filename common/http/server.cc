#include "common/http/server.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include <atomic>
#include <thread>

#include "common/base/clock.h"
#include "common/http/protocol.h"
#include "common/rpc/addresses.h"

namespace millrace {
namespace {

constexpr int kMostConnections = 256;
constexpr int kKeepAliveSeconds = 15;

struct Server {
  Descriptor listener;
  TlsContext tls;
  HttpHandler handler;
  std::atomic<int> connections = 0;
};

void SetOption(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Descriptor Listen(const std::string& host, int port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    Fail(Fault::kUser, "cannot resolve {}: {}", host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    Descriptor listener(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    // Connections inherit these. The probes end the query of a client that has vanished.
    SetOption(listener, IPPROTO_TCP, TCP_NODELAY, 1);
    SetOption(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
    SetOption(listener, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
    SetOption(listener, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveSeconds);
    if (bind(listener.get(), address->ai_addr, address->ai_addrlen) == 0 && listen(listener.get(), SOMAXCONN) == 0)
      return listener;
    if (errno == EADDRINUSE) break;
  }
  Fail(Fault::kUser, "cannot listen on {}; if the port is taken, choose another with --http-port",
       HostAndPort(host, port));
}

// The host and port of one end of a socket: `name` is getsockname or getpeername.
std::pair<std::string, int> EndOf(const Descriptor& socket, int (*name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "0";
  if (name(socket.get(), address, &size) == 0) {
    getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host, std::stoi(port)};
}

void Attend(Server& server, Descriptor socket) {
  try {
    const bool is_from_loopback = IsLoopback(EndOf(socket, getpeername).first);
    HttpConnection connection(std::move(socket), server.tls, SteadyMillis() + kHttpPatienceMs);
    AnswerRequests(connection, is_from_loopback, server.handler);
  } catch (const ConnectionLost&) {
    // The usual end of a connection.
  }
  --server.connections;
}

void Accept(const std::shared_ptr<Server>& server) {
  while (true) {
    // Those beyond the limit wait in the listener's queue.
    Descriptor socket(server->connections < kMostConnections
                          ? accept4(server->listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)
                          : -1);
    if (!socket) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    ++server->connections;
    try {
      std::thread(Attend, std::ref(*server), std::move(socket)).detach();
    } catch (const std::system_error&) {
      --server->connections;  // The system has no thread to spare.
    }
  }
}

}  // namespace

int ServeHttp(const std::string& host, int port, TlsContext tls, HttpHandler handler) {
  const auto server = std::make_shared<Server>();
  server->listener = Listen(host, port);
  server->tls = std::move(tls);
  server->handler = std::move(handler);
  std::thread(Accept, server).detach();
  return EndOf(server->listener, getsockname).second;
}

}  // namespace millrace
