#pragma once

#include "common/metrics/metrics_page.h"

namespace millrace {

class TaskManager;

// A TaskManager's /metrics: each subtask of each node that it runs. Counters start again with each attempt.
void AddWorkerMetrics(const TaskManager& task_manager, MetricsPage& page);

}  // namespace millrace
