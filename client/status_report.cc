#include "client/status_report.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include "client/job_summary.h"
#include "client/output/text_grid.h"
#include "common/base/clock.h"

namespace millrace {
namespace {

std::string TimeText(int64_t millis) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::FromUnixMillis(millis), absl::UTCTimeZone());
}

std::string AgeOf(const proto::JobStatus& job) {
  return DurationText((job.ended_at_ms() > 0 ? job.ended_at_ms() : WallMillis()) - job.submitted_at_ms());
}

std::string WatermarkText(const proto::NodeMetrics& metrics) {
  if (!metrics.has_watermark()) return "";
  return metrics.watermark() == kEndOfTime ? "ended" : TimeText(metrics.watermark());
}

std::string NodeTable(const proto::JobStatus& job) {
  TextGrid grid(
      {"node", "operator", "parallelism", "rows in", "rows out", "state bytes", "busy", "blocked", "watermark"},
      {true, false, true, true, true, true, true, true});
  for (int index = 0; index < job.nodes_size(); ++index) {
    const proto::NodeStatus& node = job.nodes(index);
    grid.Add({std::to_string(index), node.name(), std::to_string(node.parallelism()),
              WithSeparators(CounterOf(node, "records_in")), WithSeparators(CounterOf(node, "records_out")),
              WithSeparators(node.metrics().state_bytes()), fmt::format("{:.0f}%", node.busy() * 100),
              fmt::format("{:.0f}%", node.backpressured() * 100), WatermarkText(node.metrics())});
  }
  return grid.Whole();
}

}  // namespace

std::string JobTable(const proto::JobList& jobs) {
  TextGrid grid({"id", "name", "state", "parallelism", "restarts", "submitted (UTC)", "duration"},
                {false, false, false, true, true});
  for (const proto::JobStatus& job : jobs.jobs()) {
    grid.Add({job.id(), job.name(), proto::JobState_Name(job.state()), std::to_string(job.parallelism()),
              std::to_string(job.restarts()), TimeText(job.submitted_at_ms()), AgeOf(job)});
  }
  return grid.Whole();
}

std::string StatusReport(const proto::JobStatus& job) {
  std::string report;
  const auto line = [&](const char* label, const std::string& text) {
    report += fmt::format("{:<13}{}\n", label, ForTerminal(text));
  };
  line("Job", job.name() + " (" + job.id() + ")");
  line("State", fmt::format("{} after {}, on {} slots, with {} restarts", proto::JobState_Name(job.state()), AgeOf(job),
                            job.slots(), job.restarts()));
  line("Delivery", job.guarantee());
  line("Checkpoints", fmt::format("{} completed, {} failed, in {}", job.completed_checkpoints(),
                                  job.failed_checkpoints(), job.checkpoint_location()));
  if (!job.checkpoints().empty() && !job.checkpoints().rbegin()->failure().empty()) {
    line("", "the last one failed: " + job.checkpoints().rbegin()->failure());
  }
  if (job.restored_checkpoint() > 0) line("Restored", fmt::format("from checkpoint {}", job.restored_checkpoint()));
  for (const std::string& dropped : DroppedRows(job)) line("Left out", dropped);
  for (const proto::NodeStatus& node : job.nodes()) {
    for (const auto& [name, text] : node.metrics().notes())
      line("Note", fmt::format("{}: {}: {}", node.name(), name, text));
  }
  if (!job.failures().empty()) {
    line("Last failure", TimeText(job.failures().rbegin()->at_ms()) + ": " + job.failures().rbegin()->message());
  }
  return report + NodeTable(job);
}

}  // namespace millrace
