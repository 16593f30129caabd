#pragma once

#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"

namespace millrace::kafka {

// The offsets of one partition that a job reads. It is a split, so its numbers are fixed once it has been listed.
struct PartitionRange {
  static constexpr int64_t kNoStop = INT64_MAX;

  static PartitionRange Of(const sdk::Split& split);
  sdk::Split ToSplit() const;

  Partition partition;
  int64_t start = 0;
  int64_t stop = kNoStop;        // Not included.
  bool from_earliest = false;    // Then nothing is lost if `start` expires before it is read.
  int64_t table_partitions = 1;  // How many the table had.
};

// Turns the startup and bounded modes into offsets.
class RangeLister {
 public:
  // Throws Error(kUser) if the options do not fit together. Sets the traits that follow from them.
  explicit RangeLister(KafkaTable& table);

  // After the job's first list, partitions start at their earliest offset.
  std::vector<PartitionRange> List();

 private:
  // The options below 'scan.startup.' or 'scan.bounded.'.
  struct Bound {
    Bound(const KafkaTable& table, const std::string& prefix, const std::string& usual_mode);

    std::string mode;
    int64_t millis;
    std::map<int32_t, int64_t> specific;
  };

  std::vector<Partition> FindPartitions(Client& client) const;
  // Negative where the bound names no offset.
  static std::vector<int64_t> OffsetsOf(const Bound& bound, const std::vector<Partition>& partitions, Client& client);
  int64_t StartWithoutOffset(const Partition& partition, int64_t end) const;

  KafkaTable& table_;
  const Bound startup_;
  const Bound bounded_;
};

}  // namespace millrace::kafka
