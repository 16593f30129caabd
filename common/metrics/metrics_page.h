#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

// One answer to a scrape. It is made from the state of the moment, so a series goes when its job does.
class MetricsPage {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  MetricsPage();
  ~MetricsPage();

  // Names get the prefix "millrace_", and a counter's the suffix "_total". Characters that Prometheus does not allow
  // become '_'. A sample whose name is taken by a metric of another type, or that repeats a series, is left out.
  // Labels' values are cut at 200 bytes, and their control characters are spelt out.
  void Counter(const std::string& name, const std::string& help, const Labels& labels, double value);
  void Gauge(const std::string& name, const std::string& help, const Labels& labels, double value);
  // `counts` has the samples up to each bound and above the one before.
  void Histogram(const std::string& name, const std::string& help, const Labels& labels,
                 const std::map<double, int64_t>& counts, double sum);
  // Resident memory, CPU time, threads and descriptors, under their usual names.
  void AddProcessMetrics();

  std::string Text() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace millrace
