#include "common/metrics/metrics_page.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <set>

#include "common/base/text.h"

namespace millrace {

using prometheus::MetricType;

struct MetricsPage::Families {
  prometheus::ClientMetric& Add(std::string name, MetricType type, const std::string& help, const Labels& labels) {
    std::ranges::replace_if(
        name, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
    prometheus::MetricFamily& family =
        by_name.try_emplace(name, prometheus::MetricFamily{name, help, type, {}}).first->second;
    const bool fits = family.type == type && series.emplace(name, labels).second;
    prometheus::ClientMetric& sample = fits ? family.metric.emplace_back() : left_out;
    for (const auto& [key, value] : labels) sample.label.push_back({key, Excerpt(value, kLongestLabel)});
    return sample;
  }

  static constexpr size_t kLongestLabel = 200;

  std::set<std::pair<std::string, Labels>> series;
  std::map<std::string, prometheus::MetricFamily> by_name;
  prometheus::ClientMetric left_out;
};

MetricsPage::MetricsPage() : families_(std::make_unique<Families>()) {}
MetricsPage::~MetricsPage() = default;

void MetricsPage::Counter(const std::string& name, const std::string& help, const Labels& labels, double value) {
  families_->Add("millrace_" + name + "_total", MetricType::Counter, help, labels).counter.value = value;
}

void MetricsPage::Gauge(const std::string& name, const std::string& help, const Labels& labels, double value) {
  families_->Add("millrace_" + name, MetricType::Gauge, help, labels).gauge.value = value;
}

void MetricsPage::Histogram(const std::string& name, const std::string& help, const Labels& labels,
                            const std::map<double, int64_t>& counts, double sum) {
  auto& histogram = families_->Add("millrace_" + name, MetricType::Histogram, help, labels).histogram;
  histogram.sample_sum = sum;
  for (const auto& [bound, count] : counts) histogram.bucket.push_back({histogram.sample_count += count, bound});
}

void MetricsPage::AddProcessMetrics() {
  const auto gauge = [&](const char* name, const char* help, double value) {
    families_->Add(name, MetricType::Gauge, help, {}).gauge.value = value;
  };
  const auto entries = [](const char* folder) {
    return static_cast<double>(std::distance(std::filesystem::directory_iterator(folder), {}));
  };
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  gauge("process_resident_memory_bytes", "Resident memory.", pages * static_cast<double>(sysconf(_SC_PAGESIZE)));
  gauge("process_threads", "Threads.", entries("/proc/self/task"));
  gauge("process_open_fds", "Open file descriptors.", entries("/proc/self/fd"));
  families_->Add("process_cpu_seconds_total", MetricType::Counter, "User and system CPU time.", {}).counter.value =
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

std::string MetricsPage::Text() const {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_->by_name.size());
  for (const auto& [name, family] : families_->by_name) families.push_back(family);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace millrace
