#pragma once

#include "common/http/routes.h"

namespace millrace {

class MetricsPage;

// /metrics, /healthz and /readyz. The two functions are called from any thread.
HttpRoutes MonitoringRoutes(std::function<void(MetricsPage&)> add_metrics, std::function<bool()> is_ready);

}  // namespace millrace
