#include "common/metrics/monitoring_routes.h"

#include "common/metrics/metrics_page.h"

namespace millrace {

HttpRoutes MonitoringRoutes(std::function<void(MetricsPage&)> add_metrics, std::function<bool()> is_ready) {
  const auto metrics = [add_metrics = std::move(add_metrics)](HttpCall& call) {
    MetricsPage page;
    page.AddProcessMetrics();
    add_metrics(page);
    call.Reply(200, "text/plain; version=0.0.4; charset=utf-8", page.Text());
  };
  const auto readiness = [is_ready = std::move(is_ready)](HttpCall& call) {
    is_ready() ? call.Reply(200, "text/plain", "ready\n") : call.Reply(503, "text/plain", "not ready\n");
  };
  return {{"GET", "/metrics", metrics, HttpAccess::kMonitoring},
          {"GET", "/healthz", [](HttpCall& call) { call.Reply(200, "text/plain", "ok\n"); }, HttpAccess::kMonitoring},
          {"GET", "/readyz", readiness, HttpAccess::kMonitoring}};
}

}  // namespace millrace
