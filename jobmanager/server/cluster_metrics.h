#pragma once

#include "common/metrics/metrics_page.h"
#include "common/rpc/cluster_api.h"

namespace millrace {

// The JobManager's /metrics: workers, slots, and each job that has not ended.
void AddClusterMetrics(ClusterApi& cluster, MetricsPage& page);

}  // namespace millrace
