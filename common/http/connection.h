#pragma once

#include <string_view>

#include "common/base/descriptor.h"
#include "common/http/tls.h"

struct ssl_st;

namespace millrace {

// The client has hung up, broken the TLS, or let a deadline pass. Nothing more can be said to it.
struct ConnectionLost : Error {
  ConnectionLost() : Error(Fault::kExternal, "the connection is lost") {}
};

// A client's socket, with or without TLS. Deadlines are by SteadyMillis. Its functions throw ConnectionLost.
class HttpConnection {
 public:
  // The socket does not block. With a context, the client's first byte decides whether TLS is spoken.
  HttpConnection(Descriptor socket, const TlsContext& tls, int64_t deadline);

  bool is_encrypted() const { return tls_ != nullptr; }
  // Appends at least one byte.
  void Read(std::string& input, int64_t deadline);
  void Write(std::string_view bytes, int64_t deadline);
  bool HasHungUp() const;
  // Says that no more comes, and drops input for a moment: to close with unread input would destroy the last answer.
  void Finish();

 private:
  void Await(short events, int64_t deadline) const;
  // After a read or write whose `result` was not positive.
  void AwaitRetry(long result, short events, int64_t deadline) const;

  Descriptor socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
};

}  // namespace millrace
