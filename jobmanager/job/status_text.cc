#include "jobmanager/job/status_text.h"

#include <absl/time/time.h>
#include <fmt/core.h>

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

std::string Counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", WithSeparators(number), noun, number == 1 ? "" : "s");
}

std::string TimeText(int64_t millis) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::FromUnixMillis(millis), absl::UTCTimeZone());
}

std::string Sentence(const proto::Finding& finding) {
  return finding.advice().empty() ? finding.text() : finding.text() + "; " + finding.advice();
}

}  // namespace millrace
