#include "taskmanager/server/worker_metrics.h"

#include <cmath>

#include "common/base/clock.h"
#include "taskmanager/task_manager.h"

namespace millrace {
namespace {

std::string HelpOf(const std::string& name) {
  static const std::map<std::string, std::string> kHelp = {
      {"records_in", "Rows that the operator has taken, or that the source has read."},
      {"records_out", "Rows that the operator has given."},
      {"latency_seconds",
       "From a source to this sink, sampled. Waiting in a window or for a checkpoint does not count."},
      {"late_rows", "Rows dropped for being behind the watermark."},
      {"dead_letters", "Rows sent to the dead-letter table."}};
  return kHelp.contains(name) ? kHelp.at(name) : "Reported by a connector, a format or an operator.";
}

void AddNode(const proto::NodeMetrics& node, const MetricsPage::Labels& labels, MetricsPage& page) {
  for (const auto& [name, count] : node.counters()) page.Counter(name, HelpOf(name), labels, count);
  for (const auto& [name, value] : node.gauges()) page.Gauge(name, HelpOf(name), labels, value);
  for (const auto& [name, histogram] : node.histograms()) {
    std::map<double, int64_t> counts;
    for (const auto& [exponent, count] : histogram.counts()) counts[std::ldexp(1, exponent)] = count;
    page.Histogram(name, HelpOf(name), labels, counts, histogram.sum());
  }
  page.Gauge("state_bytes", "The operator's state, in memory and on disk.", labels, node.state_bytes());
  if (node.has_watermark() && node.watermark() != kEndOfTime) {
    page.Gauge("watermark_timestamp_seconds", "The operator's watermark.", labels, node.watermark() / 1e3);
  }
}

}  // namespace

void AddWorkerMetrics(const TaskManager& task_manager, MetricsPage& page) {
  page.Gauge("state_memory_bytes", "State that is in memory.", {}, task_manager.state_backend().memory_bytes());
  page.Gauge("state_spilled_bytes", "State that has moved to disk.", {}, task_manager.state_backend().spilled_bytes());
  for (const TaskManager::JobMetrics& job : task_manager.Metrics()) {
    for (const proto::TaskMetrics& task : job.report.tasks()) {
      const auto labels = [&](const proto::NodeMetrics& node) -> MetricsPage::Labels {
        return {{"job_id", job.job_id},
                {"job_name", job.job_name},
                {"node", std::to_string(node.node())},
                {"operator", job.node_names[node.node()]},
                {"subtask", std::to_string(task.subtask())}};
      };
      const MetricsPage::Labels head = labels(task.nodes(0));
      page.Counter("busy_seconds", "Time in which the chain that starts here has worked.", head, task.busy_ms() / 1e3);
      page.Counter("backpressured_seconds", "Time in which it has waited for room downstream.", head,
                   task.backpressured_ms() / 1e3);
      for (const proto::NodeMetrics& node : task.nodes()) AddNode(node, labels(node), page);
    }
  }
}

}  // namespace millrace
