#pragma once

#include "common/http/call.h"
#include "common/http/tls.h"

namespace millrace {

// Serves until the process ends, with a thread for each connection. With `tls` the port speaks both HTTP and HTTPS.
// Gives the port, which it picks if `port` is 0. Throws Error(kUser) if it cannot listen.
int ServeHttp(const std::string& host, int port, TlsContext tls, HttpHandler handler);

}  // namespace millrace
