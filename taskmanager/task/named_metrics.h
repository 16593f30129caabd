#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "proto/status.pb.h"

namespace millrace {

// What one subtask of a node, or its connector, reports by name. Thread-safe.
class NamedMetrics {
 public:
  void Count(std::string_view name, int64_t amount);
  void SetGauge(std::string_view name, double value);
  void Observe(std::string_view name, double value);
  void SetNote(std::string_view name, std::string_view text);
  void SetProgress(const proto::SourceProgress& progress, const std::string& slowest_split);
  proto::NodeMetrics Read() const;

 private:
  mutable std::mutex mutex_;
  proto::NodeMetrics metrics_;
};

}  // namespace millrace
