#include "connectors/kafka/delivery.h"

#include <utility>

#include "common/base/error.h"
#include "common/base/secrets.h"
#include "connectors/kafka/transactions.h"

namespace millrace::kafka {
namespace {

class DirectDelivery final : public Delivery {
 public:
  explicit DirectDelivery(const KafkaTable& table) : table_(table) {}

  void Add(const Record& record) override {
    if (!producer_) producer_.emplace(table_, table_.table.subtask().index);
    producer_->Send(record);
  }
  void Poll() override {
    if (producer_) producer_->CheckDeliveries();
  }
  std::string Stage() override {
    if (producer_) producer_->Flush();
    return {};
  }

 private:
  const KafkaTable& table_;
  std::optional<Producer> producer_;
};

class StagedDelivery final : public Delivery {
 public:
  explicit StagedDelivery(const KafkaTable& table)
      : table_(table), most_bytes_(kMostBytes / table.table.subtask().parallelism) {}

  void Add(const Record& record) override {
    if (first_topic_.empty()) first_topic_ = record.topic;
    record.AppendTo(records_);
    if (records_.size() < kPieceBytes) return;
    ClosePiece();
    HoldBack(pieces_.back().size());
  }

  void Poll() override {}

  std::string Stage() override {
    if (!records_.empty()) ClosePiece();
    if (pieces_.empty()) return {};
    if (!publisher_) publisher_.emplace(table_, NewWriter());
    publisher_->KeepMarker();
    const StagedPieces staged{publisher_->writer(), next_number_, std::exchange(pieces_, {})};
    next_number_ = staged.last_number() + 1;
    return staged.Encode();
  }

  void Publish(const std::string& encoded) override {
    const StagedPieces staged = StagedPieces::Decode(encoded);
    publisher_->Publish(staged);
    for (const std::string& piece : staged.pieces) held_bytes_ -= piece.size();
    table_.table.SetGauge("kafka_staged_bytes", static_cast<double>(held_bytes_));
  }

 private:
  static constexpr size_t kPieceBytes = 16 << 20;
  // Compressed, for all subtasks together. A checkpoint's manifest carries them.
  static constexpr size_t kMostBytes = 512 << 20;

  void ClosePiece() {
    held_bytes_ += pieces_.emplace_back(CompressPiece(records_)).size();
    records_.clear();
    table_.table.SetGauge("kafka_staged_bytes", static_cast<double>(held_bytes_));
  }

  // Past a quarter of the limit the sink slows down, so that the rest lasts until a checkpoint comes.
  void HoldBack(size_t added_bytes) const {
    constexpr size_t kMillisToFill = 60'000;
    if (held_bytes_ > most_bytes_) {
      Fail(Fault::kUser,
           "an exactly-once Kafka sink holds at most {} MiB of compressed records until a checkpoint completes. Take "
           "checkpoints more often, in streaming mode, or set 'sink.delivery-guarantee' = 'at-least-once'",
           kMostBytes >> 20);
    }
    if (held_bytes_ > most_bytes_ / 4)
      table_.table.Sleep(std::chrono::milliseconds(kMillisToFill * added_bytes / most_bytes_));
  }

  Writer NewWriter() const {
    const sdk::Subtask subtask = table_.table.subtask();
    std::string prefix = table_.table.options().String("sink.transactional-id-prefix");
    if (prefix.empty()) prefix = "millrace-" + subtask.job_id;
    const std::string id = fmt::format("{}-{}-{}", prefix, subtask.node, subtask.index);
    return {id, id + '-' + RandomHex(8), first_topic_, subtask.index};
  }

  const KafkaTable& table_;
  const size_t most_bytes_;
  std::string first_topic_;
  std::string records_;
  std::vector<std::string> pieces_;
  size_t held_bytes_ = 0;  // Also of what is staged and not yet published.
  int64_t next_number_ = 1;
  std::optional<Publisher> publisher_;
};

}  // namespace

std::unique_ptr<Delivery> AtLeastOnce(const KafkaTable& table) { return std::make_unique<DirectDelivery>(table); }

std::unique_ptr<Delivery> ExactlyOnce(const KafkaTable& table) { return std::make_unique<StagedDelivery>(table); }

// A key has one writer in an attempt, so the order among writers does not matter.
void RecoverStaged(const KafkaTable& table, const std::vector<std::string>& staged) {
  std::map<std::string, std::vector<StagedPieces>> by_writer;
  for (const std::string& encoded : staged) {
    StagedPieces pieces = StagedPieces::Decode(encoded);
    std::vector<StagedPieces>& of_writer = by_writer[pieces.writer.marker_group];
    of_writer.push_back(std::move(pieces));
  }
  for (const auto& [group, checkpoints] : by_writer) {
    Publisher publisher(table, checkpoints.front().writer);
    publisher.RecallMarker(checkpoints.back().last_number());
    for (const StagedPieces& pieces : checkpoints) publisher.Publish(pieces);
  }
}

}  // namespace millrace::kafka
