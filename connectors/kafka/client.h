#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "connectors/kafka/properties.h"

namespace millrace::kafka {

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};
using TopicHandle = std::unique_ptr<rd_kafka_topic_t, Destroyer<rd_kafka_topic_destroy>>;
using QueueHandle = std::unique_ptr<rd_kafka_queue_t, Destroyer<rd_kafka_queue_destroy>>;
using PartitionList =
    std::unique_ptr<rd_kafka_topic_partition_list_t, Destroyer<rd_kafka_topic_partition_list_destroy>>;

struct Partition {
  std::string topic;
  int32_t number = 0;

  std::string name() const { return topic + '-' + std::to_string(number); }
};

// Each with the same offset and note.
PartitionList ListOf(std::span<const Partition> partitions, int64_t offset, std::string_view metadata = {});

// One librdkafka handle, and the questions that both readers and writers ask. Thread-safe. A question throws an Error
// if the brokers refuse it, are all down, or do not answer within 'properties.default.api.timeout.ms'.
class Client {
 public:
  using Configure = std::function<void(rd_kafka_conf_t*)>;

  Client(rd_kafka_type_t type, const Settings& settings, int timeout_ms, const Configure& configure = {});
  Client(const Client&) = delete;
  ~Client();

  // `check` is called between the tries of a question, and may throw. Set it before the first.
  void CheckBetweenTries(std::function<void()> check) { between_tries_ = std::move(check); }
  rd_kafka_t* get() const { return handle_; }
  TopicHandle Topic(const std::string& name) const;

  // 0 if there is no such topic.
  int CountPartitions(const std::string& topic);
  // With each one's number of partitions.
  std::map<std::string, int> AllTopics();
  // For each partition: RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END, or the first offset from a time on. Negative if
  // there is none so late.
  std::vector<int64_t> OffsetsAt(std::span<const Partition> partitions, int64_t time);
  // Of the client's group. Negative where it has none.
  std::vector<int64_t> Committed(std::span<const Partition> partitions);

  // Hears what has happened to the connections, and gives the latest trouble since the last call.
  std::optional<std::string> TakeTrouble();
  // `action` follows "cannot".
  [[noreturn]] void Raise(std::string_view action, rd_kafka_resp_err_t code, std::string_view detail = {});

 private:
  void Ask(std::string_view action, const std::function<rd_kafka_resp_err_t(int timeout_ms)>& ask);
  std::vector<int64_t> AskOffsets(std::string_view action, std::span<const Partition> partitions, int64_t given,
                                  decltype(rd_kafka_committed)* ask);
  std::map<std::string, int> Describe(const std::string& topic);
  void OnError(rd_kafka_resp_err_t code, const char* reason);

  const std::string servers_;
  const int timeout_ms_;
  std::function<void()> between_tries_;
  std::mutex mutex_;
  std::string trouble_;
  bool has_new_trouble_ = false;
  bool is_shut_out_ = false;  // Every broker is down, or the login is refused.
  rd_kafka_t* handle_ = nullptr;
};

}  // namespace millrace::kafka
