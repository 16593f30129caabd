// Exactly-once output. librdkafka cannot resume a transaction after a crash, so none is open across a checkpoint.
// Records wait in the checkpoint, in numbered pieces. Once it is complete, each piece goes out in one transaction
// together with a marker: its number, as the committed offset of a consumer group that nothing joins. After a failure
// the writer is fenced, and its marker tells which pieces went out.
#pragma once

#include "connectors/kafka/producer.h"

namespace millrace::kafka {

// One subtask of one attempt.
struct Writer {
  // It stays the same across attempts, so that a successor fences its predecessor.
  std::string transactional_id;
  // It is new for each attempt, so that no other attempt or job can move this one's marker.
  std::string marker_group;
  std::string marker_topic;
  int subtask = 0;
};

// What a writer has staged for one checkpoint.
struct StagedPieces {
  static StagedPieces Decode(const std::string& staged);
  std::string Encode() const;
  int64_t last_number() const { return first_number + std::ssize(pieces) - 1; }

  Writer writer;
  int64_t first_number = 1;
  std::vector<std::string> pieces;  // Records, compressed.
};

std::string CompressPiece(std::string_view records);

// Publishes one writer's pieces. After any error it must be given up, since a transaction's outcome may be unknown.
class Publisher {
 public:
  // Fences every earlier producer of this writer's, and ends its open transaction.
  Publisher(const KafkaTable& table, Writer writer);

  const Writer& writer() const { return writer_; }
  // Makes sure that the marker exists and is far from expiring. Call it before staging.
  void KeepMarker();
  // Learns where an earlier attempt's writer had got to. `last_staged` is its last piece in the restored checkpoint.
  void RecallMarker(int64_t last_staged);
  // Those that are past the marker.
  void Publish(const StagedPieces& staged);

 private:
  void Transact(std::string_view records, int64_t marker);
  void Call(std::string_view action, const std::function<rd_kafka_error_t*(int timeout_ms)>& call);

  const KafkaTable& table_;
  const Writer writer_;
  Producer producer_;
  int64_t marker_ = 0;
  std::optional<int64_t> marked_at_;
};

}  // namespace millrace::kafka
