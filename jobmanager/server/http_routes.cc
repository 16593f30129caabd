#include "jobmanager/server/http_routes.h"

#include "common/base/clock.h"
#include "common/metrics/monitoring_routes.h"
#include "jobmanager/rest/json.h"
#include "jobmanager/rest/routes.h"
#include "jobmanager/server/cluster_metrics.h"
#include "jobmanager/server/logins.h"
#include "jobmanager/server/served_files.h"

namespace millrace {
namespace {

using rest::Json;

// The page runs its own script and no other, talks only to this port, and cannot be framed.
constexpr std::string_view kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

HttpHandler Serve(std::string_view content_type, std::string_view content) {
  return [=](HttpCall& call) {
    call.AddHeader("Content-Security-Policy", kPagePolicy);
    call.Reply(200, content_type, content);
  };
}

// Prometheus's HTTP service discovery. The JobManager is listed under the name by which it was reached.
void Discover(ClusterApi& cluster, HttpCall& call) {
  const auto group = [](const char* role, const std::vector<std::string>& targets) {
    return Json{{"targets", targets}, {"labels", {{"role", role}}}};
  };
  const proto::WorkerList list = cluster.ListWorkers({});
  std::vector<std::string> workers;
  for (const proto::WorkerInfo& worker : list.workers()) workers.push_back(worker.http_address());
  rest::ReplyJson(call, 200, Json::array({group("jobmanager", {call.Header("Host")}), group("taskmanager", workers)}));
}

void LogIn(Logins& logins, HttpCall& call) {
  constexpr size_t kLongestSecret = 16 << 10;
  const std::string pass = logins.LogIn(call.ReadBody(kLongestSecret), WallMillis());
  if (pass.empty()) throw HttpError(401, "that is neither the cluster's token nor a login link's unused code");
  rest::ReplyJson(call, 200, {{"pass", pass}});
}

}  // namespace

HttpRoutes JobManagerRoutes(ClusterApi& cluster, Logins& logins, std::vector<std::string> plugins) {
  HttpRoutes routes = {
      {"GET", "/", Serve("text/html; charset=utf-8", ContentOf(ServedFiles(), "index.html")), HttpAccess::kLogin},
      {"GET", "/app.js", Serve("text/javascript; charset=utf-8", ContentOf(ServedFiles(), "app.js")),
       HttpAccess::kLogin},
      {"GET", "/app.css", Serve("text/css; charset=utf-8", ContentOf(ServedFiles(), "app.css")), HttpAccess::kLogin},
      {"POST", "/login", std::bind_front(LogIn, std::ref(logins)), HttpAccess::kLogin},
      {"GET", "/discovery", std::bind_front(Discover, std::ref(cluster)), HttpAccess::kMonitoring},
      {"GET", "/openapi.yaml", Serve("application/yaml", ContentOf(ServedFiles(), "openapi.yaml"))}};
  for (const HttpRoutes& more :
       {MonitoringRoutes([&cluster](MetricsPage& page) { AddClusterMetrics(cluster, page); }, [] { return true; }),
        rest::ClusterRoutes(cluster, std::move(plugins)), rest::JobRoutes(cluster), rest::SavepointRoutes(cluster),
        rest::SqlRoutes(cluster)}) {
    routes.insert(routes.end(), more.begin(), more.end());
  }
  return routes;
}

}  // namespace millrace
