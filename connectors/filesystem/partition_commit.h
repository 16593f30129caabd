#pragma once

#include <map>

#include "common/functions/scalar/time_pattern.h"
#include "common/values/time_zone.h"
#include "connectors/sdk/table.h"

namespace millrace::filesystem {

// Decides when a partition that has been written is complete, so that its success file can appear.
class PartitionCommit {
 public:
  // Throws if the table's options do not fit together.
  explicit PartitionCommit(const sdk::Table& table);

  bool enabled() const { return enabled_; }
  // `folder` is below the table's, and ends with a slash.
  void NoteWrite(const std::string& folder);
  // Forgets the partitions that are now complete, and returns them.
  std::vector<std::string> TakeDue(int64_t watermark);

  // For each other partition, the time or the watermark that it waits for.
  using Waiting = std::map<std::string, int64_t>;
  Waiting& waiting() { return waiting_; }

 private:
  int64_t TimeOf(const std::string& folder);

  bool enabled_ = false;
  bool by_watermark_;
  int64_t delay_;
  std::string pattern_;
  std::optional<TimePattern> formatter_;
  TimeZone zone_;
  Waiting waiting_;
};

}  // namespace millrace::filesystem
