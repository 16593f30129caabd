#include "common/http/connection.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>

#include "common/base/clock.h"

namespace millrace {
namespace {

constexpr int kReadBytes = 16 << 10;
constexpr int64_t kLingerMs = 2000;

}  // namespace

HttpConnection::HttpConnection(Descriptor socket, const TlsContext& tls, int64_t deadline)
    : socket_(std::move(socket)), tls_(nullptr, SSL_free) {
  Await(POLLIN, deadline);
  char first = 0;
  if (!tls || recv(socket_.get(), &first, 1, MSG_PEEK) != 1 || first != SSL3_RT_HANDSHAKE) return;
  tls_.reset(SSL_new(tls.get()));
  SSL_set_fd(tls_.get(), socket_.get());
  SSL_set_accept_state(tls_.get());
}

void HttpConnection::Await(short events, int64_t deadline) const {
  for (pollfd wanted{socket_.get(), events};;) {
    const int64_t left_ms = deadline - SteadyMillis();
    if (left_ms <= 0) throw ConnectionLost();
    if (poll(&wanted, 1, static_cast<int>(std::min<int64_t>(left_ms, INT_MAX))) > 0) return;
  }
}

void HttpConnection::AwaitRetry(long result, short events, int64_t deadline) const {
  if (!tls_) {
    if (result == 0 || (errno != EAGAIN && errno != EINTR)) throw ConnectionLost();
    return Await(events, deadline);
  }
  const int reason = SSL_get_error(tls_.get(), static_cast<int>(result));
  if (reason != SSL_ERROR_WANT_READ && reason != SSL_ERROR_WANT_WRITE) throw ConnectionLost();
  Await(reason == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline);
}

void HttpConnection::Read(std::string& input, int64_t deadline) {
  char bytes[kReadBytes];
  while (true) {
    // A handler may have left errors of its own, which SSL_get_error would take for this call's.
    ERR_clear_error();
    const long size = tls_ ? SSL_read(tls_.get(), bytes, kReadBytes) : recv(socket_.get(), bytes, kReadBytes, 0);
    if (size > 0) {
      input.append(bytes, size);
      return;
    }
    AwaitRetry(size, POLLIN, deadline);
  }
}

void HttpConnection::Write(std::string_view bytes, int64_t deadline) {
  while (!bytes.empty()) {
    ERR_clear_error();
    const int wanted = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
    const long size =
        tls_ ? SSL_write(tls_.get(), bytes.data(), wanted) : send(socket_.get(), bytes.data(), wanted, MSG_NOSIGNAL);
    size > 0 ? bytes.remove_prefix(size) : AwaitRetry(size, POLLOUT, deadline);
  }
}

bool HttpConnection::HasHungUp() const {
  pollfd wanted{socket_.get(), POLLRDHUP};
  return poll(&wanted, 1, 0) > 0;
}

void HttpConnection::Finish() {
  if (tls_) SSL_shutdown(tls_.get());
  shutdown(socket_.get(), SHUT_WR);
  const int64_t deadline = SteadyMillis() + kLingerMs;
  char dropped[kReadBytes];
  do {
    Await(POLLIN, deadline);
  } while (recv(socket_.get(), dropped, kReadBytes, 0) > 0);
}

}  // namespace millrace
