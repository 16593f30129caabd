#include "connectors/kafka/transactions.h"

#include <zstd.h>

#include "common/base/clock.h"
#include "common/base/crash_point.h"
#include "common/base/error.h"

namespace millrace::kafka {
namespace {

constexpr std::string_view kVersion = "1";

std::string ExpandPiece(std::string_view piece) {
  const uint64_t size = ZSTD_getFrameContentSize(piece.data(), piece.size());
  Check(size < ZSTD_CONTENTSIZE_ERROR, "a staged Kafka piece is whole");
  std::string records(size, '\0');
  Check(ZSTD_decompress(records.data(), size, piece.data(), piece.size()) == size, "a staged Kafka piece is whole");
  return records;
}

}  // namespace

std::string CompressPiece(std::string_view records) {
  std::string piece(ZSTD_compressBound(records.size()), '\0');
  const size_t size = ZSTD_compress(piece.data(), piece.size(), records.data(), records.size(), 1);
  Check(ZSTD_isError(size) == 0, "records can be compressed");
  piece.resize(size);
  piece.shrink_to_fit();
  return piece;
}

std::string StagedPieces::Encode() const {
  return sdk::Pack({std::string(kVersion), writer.transactional_id, writer.marker_group, writer.marker_topic,
                    std::to_string(writer.subtask), std::to_string(first_number)}) +
         sdk::Pack(pieces);
}

StagedPieces StagedPieces::Decode(const std::string& staged) {
  constexpr size_t kFields = 6;
  std::vector<std::string> parts = sdk::Unpack(staged);
  if (parts.size() < kFields || parts[0] != kVersion)
    Fail(Fault::kUser, "the checkpoint holds Kafka records that a later version of Millrace has staged");
  return {{parts[1], parts[2], parts[3], std::stoi(parts[4])},
          std::stoll(parts[5]),
          {std::make_move_iterator(parts.begin() + kFields), std::make_move_iterator(parts.end())}};
}

Publisher::Publisher(const KafkaTable& table, Writer writer)
    : table_(table), writer_(std::move(writer)), producer_(table, writer_.subtask, writer_.transactional_id) {
  // This also reports brokers that are down at once.
  producer_.client().CountPartitions(writer_.marker_topic);
  Call("start transactions", [&](int wait) { return rd_kafka_init_transactions(producer_.client().get(), wait); });
}

// A call that has timed out goes on in the background, and the same call resumes the wait.
void Publisher::Call(std::string_view action, const std::function<rd_kafka_error_t*(int)>& call) {
  constexpr int kWaitMs = 1000;
  constexpr int64_t kGiveUpMs = 120'000;
  for (const int64_t start = SteadyMillis();; producer_.CheckPatience()) {
    const std::unique_ptr<rd_kafka_error_t, Destroyer<rd_kafka_error_destroy>> error(call(kWaitMs));
    if (!error) return;
    if (rd_kafka_error_is_retriable(error.get()) == 0 || SteadyMillis() - start > kGiveUpMs) {
      producer_.client().Raise(fmt::format("{} as '{}'", action, writer_.transactional_id),
                               rd_kafka_error_code(error.get()), rd_kafka_error_string(error.get()));
    }
    table_.table.Sleep(std::chrono::milliseconds(10));
  }
}

void Publisher::Transact(std::string_view records, int64_t marker) {
  rd_kafka_t* client = producer_.client().get();
  Call("begin a transaction", [&](int /*wait*/) { return rd_kafka_begin_transaction(client); });
  const bool has_records = !records.empty();
  while (!records.empty()) producer_.Send(Record::Take(records));
  producer_.Flush();

  const Partition place{writer_.marker_topic, 0};
  const PartitionList offsets = ListOf({&place, 1}, marker, "millrace marker");
  const std::unique_ptr<rd_kafka_consumer_group_metadata_t, Destroyer<rd_kafka_consumer_group_metadata_destroy>> group(
      rd_kafka_consumer_group_metadata_new(writer_.marker_group.c_str()));
  Call("write a marker",
       [&](int wait) { return rd_kafka_send_offsets_to_transaction(client, offsets.get(), group.get(), wait); });
  if (has_records) CrashPoint("before-kafka-commit");
  Call("commit a transaction", [&](int wait) { return rd_kafka_commit_transaction(client, wait); });
  marker_ = marker;
  marked_at_ = SteadyMillis();
}

void Publisher::KeepMarker() {
  constexpr int64_t kFreshMs = 60'000;
  if (!marked_at_ || SteadyMillis() - *marked_at_ > kFreshMs) Transact({}, marker_);
}

void Publisher::RecallMarker(int64_t last_staged) {
  Settings settings = table_.properties.Resolve();
  settings["group.id"] = writer_.marker_group;
  settings["isolation.level"] = "read_committed";
  settings["enable.auto.commit"] = "false";
  const Partition place{writer_.marker_topic, 0};
  Client reader(RD_KAFKA_CONSUMER, settings, table_.properties.timeout_ms);
  reader.CheckBetweenTries([this] { producer_.CheckPatience(); });
  marker_ = reader.Committed({&place, 1})[0];
  if (marker_ > last_staged) {
    table_.table.Note("duplicates",
                      "records were published after the savepoint that this job started from, and will "
                      "be published again");
  }
  if (marker_ >= 0) return;
  const std::string policy = table_.table.options().String("sink.missing-marker");
  if (policy == "fail") {
    Fail(Fault::kUser,
         "the checkpoint holds records for Kafka, but the offset of group '{}' on {}, which tells whether they were "
         "published, has expired or been deleted. Set 'sink.missing-marker' to 'skip' if they were, as after a stop "
         "with a savepoint, or else to 'publish'",
         writer_.marker_group, place.name());
  }
  marker_ = policy == "skip" ? last_staged : 0;
}

void Publisher::Publish(const StagedPieces& staged) {
  for (int64_t number = std::max(staged.first_number, marker_ + 1); number <= staged.last_number(); ++number) {
    Transact(ExpandPiece(staged.pieces[number - staged.first_number]), number);
    table_.table.Count("kafka_transactions", 1);
  }
}

}  // namespace millrace::kafka
