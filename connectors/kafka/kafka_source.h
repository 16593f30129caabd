#pragma once

#include "connectors/kafka/partition_ranges.h"
#include "connectors/kafka/shared_consumer.h"

namespace millrace::kafka {

// One split for each partition. Its position is the next offset, once its cursor is set.
class KafkaSource final : public sdk::Source {
 public:
  KafkaSource(sdk::Table& table, Flavour flavour);
  ~KafkaSource() override;

  void Verify() override { lister_.List(); }
  std::vector<sdk::Split> ListSplits(int parallelism) override;
  void Open(const sdk::Split& split, const sdk::Position& position) override;
  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) override;
  void Commit(const sdk::Split& split, const sdk::Position& position) override;
  void Cancel() override;

 private:
  void StartFetching();
  void StopFetching();
  // Returns how many messages and events there were.
  int Consume(int timeout_ms, sdk::Output& out);
  void OnMessage(const rd_kafka_message_t& message, sdk::Output& out);
  void SetMetadata(const rd_kafka_message_t& message, const sdk::Row& row) const;
  void SetHeaders(const rd_kafka_message_t& message, const sdk::Row& row) const;
  void OnFetchError();
  void Report();

  KafkaTable table_;
  RangeLister lister_;
  const sdk::Column<int> partition_column_;
  const sdk::Column<int64_t> offset_column_;
  const sdk::Column<std::string_view> timestamp_type_column_;
  const bool reads_metadata_;
  const bool null_is_a_value_;

  PartitionRange range_;
  std::shared_ptr<SharedConsumer> consumer_;
  TopicHandle topic_;
  std::mutex queue_mutex_;  // For Cancel, which may come during Open.
  QueueHandle queue_;
  bool is_fetching_ = false;
  int64_t next_ = 0;
  rd_kafka_resp_err_t error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string error_text_;
  // Since the queue was last empty.
  int64_t messages_in_a_row_ = 0;
  int64_t bytes_in_a_row_ = 0;
  int64_t lag_ = 0;
};

}  // namespace millrace::kafka
