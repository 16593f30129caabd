#include "taskmanager/task/named_metrics.h"

#include <algorithm>
#include <cmath>

#include "common/values/utf8.h"

namespace millrace {

void NamedMetrics::Count(std::string_view name, int64_t amount) {
  const std::lock_guard lock(mutex_);
  (*metrics_.mutable_counters())[RepairUtf8(name)] += amount;
}

void NamedMetrics::SetGauge(std::string_view name, double value) {
  const std::lock_guard lock(mutex_);
  (*metrics_.mutable_gauges())[RepairUtf8(name)] = value;
}

void NamedMetrics::Observe(std::string_view name, double value) {
  constexpr double kLowest = 0x1p-20;
  constexpr double kHighest = 0x1p40;
  if (!std::isfinite(value)) return;
  const auto bucket = static_cast<int>(std::ceil(std::log2(std::clamp(value, kLowest, kHighest))));
  const std::lock_guard lock(mutex_);
  proto::Histogram& histogram = (*metrics_.mutable_histograms())[RepairUtf8(name)];
  ++(*histogram.mutable_counts())[bucket];
  histogram.set_sum(histogram.sum() + value);
}

void NamedMetrics::SetNote(std::string_view name, std::string_view text) {
  const std::lock_guard lock(mutex_);
  (*metrics_.mutable_notes())[RepairUtf8(name)] = RepairUtf8(text);
}

void NamedMetrics::SetProgress(const proto::SourceProgress& progress, const std::string& slowest_split) {
  const std::lock_guard lock(mutex_);
  *metrics_.mutable_source() = progress;
  metrics_.set_slowest_split(RepairUtf8(slowest_split));
}

proto::NodeMetrics NamedMetrics::Read() const {
  const std::lock_guard lock(mutex_);
  return metrics_;
}

}  // namespace millrace
