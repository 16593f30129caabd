#include "taskmanager/server/worker_metrics.h"

#include <array>
#include <cmath>

#include "common/base/clock.h"
#include "taskmanager/server/exchange_server.h"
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
      {"read_bytes", "Bytes that the source's format has decoded, after decompression."},
      {"written_bytes", "Bytes that the sink's format has encoded, before compression."},
      {"bad_records_skipped", "Malformed records that were skipped."},
      {"bad_values_nulled", "Malformed values that were read as NULL."},
      {"lookup_cache_hits", "Keys that a lookup join has answered from memory."},
      {"lookup_cache_misses", "Keys that it has asked the outside system for."},
      {"lookup_keys_not_found", "Keys that had no row."},
      {"lookup_retries", "Lookups that failed and were tried again."},
      {"lookup_seconds", "Time to ask the outside system for one batch's keys."},
      {"dead_letters", "Rows sent to the dead-letter table."}};
  return kHelp.contains(name) ? kHelp.at(name) : "Reported by a connector, a format or an operator.";
}

// Every series of a histogram has the same bounds, or else they could not be summed.
std::map<double, int64_t> Buckets(const std::string& name, const proto::Histogram& histogram) {
  const auto [lowest, highest, step] = name.ends_with("_seconds") ? std::array{-14, 8, 1} : std::array{-10, 40, 2};
  std::map<double, int64_t> counts = {{INFINITY, 0}};
  for (int exponent = lowest; exponent <= highest; exponent += step) counts[std::ldexp(1, exponent)] = 0;
  for (const auto& [exponent, count] : histogram.counts()) counts.lower_bound(std::ldexp(1, exponent))->second += count;
  return counts;
}

void AddSource(const proto::SourceProgress& source, const MetricsPage::Labels& labels, MetricsPage& page) {
  page.Gauge("source_unfinished_splits", "Splits that the subtask has not read to their end.", labels,
             source.unfinished_splits());
  if (source.unfinished_splits() == 0) return;
  page.Gauge("source_silence_seconds", "Time since the source's last row.", labels, source.silent_ms() / 1e3);
  if (!source.has_lag_ms()) return;
  page.Gauge("source_lag_seconds", "How far the last row's event time was behind the clock when it was read.", labels,
             source.lag_ms() / 1e3);
}

void AddNode(const proto::NodeMetrics& node, bool is_idle, const MetricsPage::Labels& labels, MetricsPage& page) {
  page.Gauge("state_bytes", "The operator's state, in memory and on disk.", labels, node.state_bytes());
  // An idle subtask's watermark holds nothing back, so it must not count as the lowest.
  if (node.has_watermark() && node.watermark() != kEndOfTime && !is_idle) {
    page.Gauge("watermark_timestamp_seconds", "The operator's watermark.", labels, node.watermark() / 1e3);
  }
  if (node.has_source()) AddSource(node.source(), labels, page);
  for (const auto& [name, count] : node.counters()) page.Counter(name, HelpOf(name), labels, count);
  for (const auto& [name, value] : node.gauges()) page.Gauge(name, HelpOf(name), labels, value);
  for (const auto& [name, histogram] : node.histograms()) {
    page.Histogram(name, HelpOf(name), labels, Buckets(name, histogram), histogram.sum());
  }
}

}  // namespace

void AddWorkerMetrics(const TaskManager& task_manager, MetricsPage& page) {
  page.Gauge("state_memory_bytes", "State that is in memory.", {}, task_manager.state_backend().memory_bytes());
  page.Gauge("state_spilled_bytes", "State that has moved to disk.", {}, task_manager.state_backend().spilled_bytes());
  page.Counter("exchange_sent_bytes", "Rows sent to other workers.", {}, ExchangeSentBytes());
  for (const TaskManager::JobMetrics& job : task_manager.Metrics()) {
    for (const proto::TaskMetrics& task : job.report.tasks()) {
      const auto labels = [&](const proto::NodeMetrics& node) -> MetricsPage::Labels {
        return {{"job_id", job.job_id},
                {"job_name", job.job_name},
                {"node", std::to_string(node.node())},
                {"operator", job.node_names[node.node()]},
                {"table", job.node_tables[node.node()]},
                {"subtask", std::to_string(task.subtask())}};
      };
      const MetricsPage::Labels head = labels(task.nodes(0));
      page.Counter("busy_seconds", "Time in which the chain that starts here has worked.", head, task.busy_ms() / 1e3);
      page.Counter("backpressured_seconds", "Time in which it has waited for room downstream.", head,
                   task.backpressured_ms() / 1e3);
      for (const proto::NodeMetrics& node : task.nodes())
        AddNode(node, task.nodes(0).source().is_idle(), labels(node), page);
    }
  }
}

}  // namespace millrace
