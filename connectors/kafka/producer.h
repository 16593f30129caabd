#pragma once

#include <atomic>

#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/record.h"

namespace millrace::kafka {

// Sends records, and lets no failed one go unnoticed. For one thread.
class Producer {
 public:
  // `writer` is the subtask whose records they are.
  Producer(const KafkaTable& table, int writer, const std::string& transactional_id = "");
  ~Producer();

  Client& client() { return client_; }
  // Queues the record, and waits while the queue is full.
  void Send(const Record& record);
  // Throws if a record has failed. Does not wait.
  void CheckDeliveries();
  // Until the brokers have acknowledged every record.
  void Flush();
  // For a loop that waits: throws once the task has been cancelled for a while. A stop's last records still go out.
  void CheckPatience();

 private:
  void Configure(rd_kafka_conf_t* conf);
  int32_t Choose(const rd_kafka_topic_t* topic, const void* key, size_t key_size, int32_t partitions);
  rd_kafka_topic_t* TopicNamed(std::string_view name);
  rd_kafka_resp_err_t Queue(const Record& record);

  const sdk::Table& table_;
  const std::string partitioner_;
  const int writer_;
  std::atomic<uint32_t> turn_ = 0;  // The client's threads choose partitions too.
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string failed_topic_;
  std::optional<int64_t> cancelled_at_;
  Client client_;
  std::map<std::string, TopicHandle, std::less<>> topics_;
};

}  // namespace millrace::kafka
