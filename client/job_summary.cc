#include "client/job_summary.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace {

int64_t CounterOf(const proto::NodeStatus& node, const std::string& name) {
  return node.metrics().counters().contains(name) ? node.metrics().counters().at(name) : 0;
}

int64_t CounterOf(const proto::JobStatus& job, const std::string& name) {
  int64_t sum = 0;
  for (const proto::NodeStatus& node : job.nodes()) sum += CounterOf(node, name);
  return sum;
}

int64_t RowsRead(const proto::JobStatus& job) {
  int64_t sum = 0;
  for (const proto::NodeStatus& node : job.nodes()) sum += node.inputs().empty() ? CounterOf(node, "records_in") : 0;
  return sum;
}

int64_t RowsWritten(const proto::JobStatus& job) {
  std::vector<bool> is_read(job.nodes_size(), false);
  for (const proto::NodeStatus& node : job.nodes()) {
    for (const int input : node.inputs()) is_read[input] = true;
  }
  int64_t sum = 0;
  for (int node = 0; node < job.nodes_size(); ++node)
    sum += is_read[node] ? 0 : CounterOf(job.nodes(node), "records_in");
  return sum;
}

std::string WithSeparators(int64_t number) {
  std::string text = std::to_string(number);
  for (auto end = std::ssize(text) - 3; end > (number < 0 ? 1 : 0); end -= 3) text.insert(end, ",");
  return text;
}

std::string DurationText(int64_t millis) {
  const int64_t seconds = millis / 1000;
  if (seconds < 1) return fmt::format("{} ms", millis);
  if (seconds < 60) return fmt::format("{}.{} s", seconds, millis % 1000 / 100);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds % 3600 / 60);
}

std::string ClosingSummary(const proto::JobStatus& job) {
  return fmt::format("job {} finished in {}; rows read: {}, written: {}", job.id(),
                     DurationText(job.ended_at_ms() - job.submitted_at_ms()), WithSeparators(RowsRead(job)),
                     WithSeparators(RowsWritten(job)));
}

std::vector<std::string> DroppedRows(const proto::JobStatus& job) {
  constexpr std::pair<const char*, const char*> kKinds[] = {
      {"late_rows", "rows dropped for being late: {}; a longer delay in the WATERMARK clause would keep them"},
      {"bad_records_skipped", "records skipped by 'ignore-parse-errors': {}"},
      {"bad_values_nulled", "values read as NULL by 'ignore-parse-errors': {}"},
      {"dead_letters", "rows sent to the dead-letter table: {}"}};
  std::vector<std::string> sentences;
  for (const auto& [counter, sentence] : kKinds) {
    if (const int64_t rows = CounterOf(job, counter))
      sentences.push_back(fmt::format(fmt::runtime(sentence), WithSeparators(rows)));
  }
  return sentences;
}

}  // namespace millrace
