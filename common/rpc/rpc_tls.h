#pragma once

#include "common/http/tls.h"

namespace millrace {

// What the operator wants in place of the mutual TLS that follows from the token.
struct RpcTls {
  bool is_on = true;
  TlsFiles files;  // All three, or none.
};

// For the whole process. Set it before there are threads.
RpcTls& ChosenRpcTls();

}  // namespace millrace
