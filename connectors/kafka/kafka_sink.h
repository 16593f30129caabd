#pragma once

#include <unordered_map>

#include "connectors/kafka/delivery.h"

namespace millrace::kafka {

// Turns rows into records.
class KafkaSink final : public sdk::Sink {
 public:
  KafkaSink(sdk::Table& table, Flavour flavour);

  void Verify() override;
  void Recover(const std::vector<std::string>& staged) override;
  void Write(const sdk::Input& rows) override;
  void Flush() override;
  std::string Stage(int64_t checkpoint, int64_t watermark) override;
  void Publish(const std::string& staged) override { delivery_->Publish(staged); }

 private:
  using MaybeColumn = std::optional<sdk::Column<sdk::Any>>;

  MaybeColumn RawColumn(std::string_view format_option, const std::vector<std::string>& columns);
  Record RecordOf(const sdk::Input& rows, size_t row);
  std::string_view TopicOf(const sdk::Input& rows, size_t row);
  void Buffer(const Record& record);
  void EmptyBuffer();

  KafkaTable table_;
  const MaybeColumn raw_key_;
  const MaybeColumn raw_value_;
  const size_t largest_record_;
  const size_t buffer_rows_;
  const int64_t buffer_ms_;
  std::unique_ptr<Delivery> delivery_;

  std::string headers_;
  std::string checked_topic_;
  std::unordered_map<std::string, std::string> buffer_;  // The last record of each topic and key.
  int64_t buffer_due_at_ = 0;
};

}  // namespace millrace::kafka
