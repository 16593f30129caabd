#pragma once

#include "common/http/call.h"
#include "common/http/connection.h"

namespace millrace {

// How long a client may take over a request's head, be idle between requests, or pause in a body.
inline constexpr int64_t kHttpPatienceMs = 30'000;

// Speaks HTTP/1.1 until the connection is not to be used again. Throws ConnectionLost.
void AnswerRequests(HttpConnection& connection, bool is_from_loopback, const HttpHandler& handler);

}  // namespace millrace
