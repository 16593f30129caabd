#include "client/status_report.h"

#include <fmt/core.h>

#include "client/output/text_grid.h"
#include "common/base/clock.h"
#include "common/values/terminal_text.h"
#include "jobmanager/job/status_text.h"

namespace millrace {
namespace {

std::string AgeOf(const proto::JobStatus& job) {
  return DurationText((job.ended_at_ms() > 0 ? job.ended_at_ms() : WallMillis()) - job.submitted_at_ms());
}

std::string RowCounts(const proto::JobStatus& job) {
  return fmt::format("read: {}, written: {}", WithSeparators(RowsRead(job)), WithSeparators(RowsWritten(job)));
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
    grid.Add({std::to_string(index), node.table().empty() ? node.name() : node.name() + ' ' + node.table(),
              std::to_string(node.parallelism()), WithSeparators(CounterOf(node, "records_in")),
              WithSeparators(CounterOf(node, "records_out")), WithSeparators(node.metrics().state_bytes()),
              fmt::format("{:.0f}%", node.busy() * 100), fmt::format("{:.0f}%", node.backpressured() * 100),
              WatermarkText(node.metrics())});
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
  const auto line = [&](std::string_view label, const std::string& text) {
    report += fmt::format("{:<13}{}\n", label, ForTerminal(text));
  };
  line("Job", job.name() + " (" + job.id() + ")");
  line("State", fmt::format("{} after {}, on {}, with {}", proto::JobState_Name(job.state()), AgeOf(job),
                            Counted(job.slots(), "slot"), Counted(job.restarts(), "restart")));
  line("Rows",
       RowCounts(job) + (job.has_progress() ? fmt::format("; {:.0f}% of the input", job.progress() * 100) : ""));
  line("Delivery", job.guarantee());
  line("Checkpoints", fmt::format("{} completed, {} failed, in {}", job.completed_checkpoints(),
                                  job.failed_checkpoints(), job.checkpoint_location()));
  if (job.restored_checkpoint() > 0) line("Restored", fmt::format("from checkpoint {}", job.restored_checkpoint()));
  for (const proto::NodeStatus& node : job.nodes()) {
    for (const auto& [name, text] : node.metrics().notes()) {
      line("Note", fmt::format("{}: {}: {}", node.name(), name, text));
    }
  }
  report += '\n';
  for (const proto::Finding& finding : job.diagnosis()) {
    line(finding.is_problem() ? "Problem" : "Finding", finding.text());
    if (!finding.advice().empty()) line("", finding.advice());
  }
  return report + (job.diagnosis().empty() ? "" : "\n") + NodeTable(job);
}

std::vector<std::string> ProgressReport(const proto::JobStatus& job) {
  constexpr int kBarCells = 20;
  std::string bar;
  if (job.has_progress()) {
    const std::string done(static_cast<size_t>(job.progress() * kBarCells), '#');
    bar = fmt::format("[{:.<{}}] {}%, ", done, kBarCells, static_cast<int>(job.progress() * 100));
  }
  std::vector<std::string> report = {fmt::format("{}{}, rows {}", bar, AgeOf(job), RowCounts(job))};
  for (const proto::Finding& finding : job.diagnosis()) {
    const bool is_usual = finding.kind() == proto::Finding::BOTTLENECK || job.is_bounded();
    if (finding.is_problem() || !is_usual) report.push_back(Sentence(finding));
  }
  return report;
}

std::string ClosingSummary(const proto::JobStatus& job) {
  if (job.is_query()) return fmt::format("read {} in {}", Counted(RowsRead(job), "row"), AgeOf(job));
  return fmt::format("job {} finished in {}, delivering {}; rows {}", job.id(), AgeOf(job), job.guarantee(),
                     RowCounts(job));
}

}  // namespace millrace
