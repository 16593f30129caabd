#pragma once

#include <netinet/in.h>

#include "common/base/descriptor.h"

namespace millrace::testing {

inline sockaddr_in Loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

// Each write to one of type SOCK_DGRAM is a datagram.
inline Descriptor ConnectTo(int port, int type) {
  Descriptor opened(socket(AF_INET, type | SOCK_CLOEXEC, 0));
  const sockaddr_in address = Loopback(port);
  if (connect(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    FailSystemCall("connect to", "loopback");
  return opened;
}

}  // namespace millrace::testing
