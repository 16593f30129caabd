#pragma once

#include <atomic>

#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"

namespace millrace::kafka {

// The one client of all partitions that a subtask reads, so that they share connections and fetches. It joins no
// group. Thread-safe.
class SharedConsumer {
 public:
  static std::shared_ptr<SharedConsumer> Of(const KafkaTable& table, int64_t table_partitions);

  SharedConsumer(const Properties& properties, Settings settings);
  // Waits briefly for the last commits.
  ~SharedConsumer();

  Client& client() { return client_; }
  // Afterwards the client knows the partition's leader.
  void Locate(const Partition& partition);
  // Whether so much could have filled a partition's queue, after which the client stops fetching for up to a second.
  bool FillsQueue(int64_t messages, int64_t bytes) const {
    return messages >= queue_messages_ || bytes >= queue_bytes_;
  }
  // Ends that pause.
  void Wake(const Partition& partition);

  // Does not wait. It does nothing without a group.
  void Commit(const Partition& partition, int64_t offset);
  // Gives the sum over the subtask's partitions.
  int64_t AddLag(int64_t change) { return lag_ += change; }
  int64_t TakeFailedCommits();

 private:
  const bool has_group_;
  const int64_t queue_messages_;
  const int64_t queue_bytes_;
  Client client_;
  const QueueHandle commit_answers_;
  std::atomic<int64_t> open_commits_ = 0;
  std::atomic<int64_t> failed_commits_ = 0;
  std::atomic<int64_t> lag_ = 0;
  std::mutex mutex_;
  std::map<std::string, int> partition_counts_;
};

}  // namespace millrace::kafka
