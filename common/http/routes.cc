#include "common/http/routes.h"

#include <algorithm>

#include "common/base/text.h"

namespace millrace {
namespace {

bool Matches(const HttpRoute& route, const std::string& path) {
  return std::ranges::equal(Split(route.path, '/'), Split(path, '/'), [](const auto& wanted, const auto& given) {
    return wanted.starts_with('{') ? !given.empty() : wanted == given;
  });
}

[[noreturn]] void RefuseUnrouted(const HttpRoutes& routes, HttpCall& call) {
  std::vector<std::string> methods;
  for (const HttpRoute& route : routes) {
    if (Matches(route, call.path) && std::ranges::count(methods, route.method) == 0) methods.push_back(route.method);
  }
  if (methods.empty()) throw HttpError(404, "there is nothing at " + Excerpt(call.path));
  call.AddHeader("Allow", Join(methods, ", "));
  throw HttpError(405, fmt::format("{} takes {}", Excerpt(call.path), Join(methods, " or ")));
}

}  // namespace

const HttpRoute* FindRoute(const HttpRoutes& routes, const HttpCall& call) {
  const auto found = std::ranges::find_if(
      routes, [&](const HttpRoute& route) { return route.method == call.method && Matches(route, call.path); });
  return found == routes.end() ? nullptr : &*found;
}

void Dispatch(const HttpRoutes& routes, HttpCall& call) {
  const HttpRoute* route = FindRoute(routes, call);
  if (route == nullptr) RefuseUnrouted(routes, call);
  const std::vector<std::string> names = Split(route->path, '/');
  const std::vector<std::string> values = Split(call.path, '/');
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string& name = names[index];
    if (name.starts_with('{')) call.parameters[name.substr(1, name.size() - 2)] = PercentDecoded(values[index]);
  }
  route->handler(call);
}

}  // namespace millrace
