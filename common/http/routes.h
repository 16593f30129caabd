#pragma once

#include <vector>

#include "common/http/call.h"

namespace millrace {

enum class HttpAccess {
  kToken,
  kLogin,       // Needs no token, but a connection that is fit to carry one.
  kMonitoring,  // Open on any connection.
};

struct HttpRoute {
  std::string method;
  std::string path;  // A segment such as {job} matches any, and becomes a parameter.
  HttpHandler handler;
  HttpAccess access = HttpAccess::kToken;
};
using HttpRoutes = std::vector<HttpRoute>;

// The first that matches, or nullptr.
const HttpRoute* FindRoute(const HttpRoutes& routes, const HttpCall& call);
// Runs that route's handler, whatever its access. Throws HttpError if there is none.
void Dispatch(const HttpRoutes& routes, HttpCall& call);

}  // namespace millrace
