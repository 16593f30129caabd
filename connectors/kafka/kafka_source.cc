#include "connectors/kafka/kafka_source.h"

#include <utility>

#include "common/base/error.h"
#include "common/values/utf8.h"

namespace millrace::kafka {
namespace {

std::string_view Bytes(const void* data, size_t size) { return {static_cast<const char*>(data), size}; }

int64_t OffsetOf(const sdk::Position& position, const PartitionRange& range) {
  return position.cursor.empty() ? range.start : position.offset;
}

}  // namespace

KafkaSource::KafkaSource(sdk::Table& table, Flavour flavour)
    : table_(table, flavour),
      lister_(table_),
      partition_column_(table.BindMetadata<int>("partition", "INT NOT NULL")),
      offset_column_(table.BindMetadata<int64_t>("offset", "BIGINT NOT NULL")),
      timestamp_type_column_(table.BindMetadata<std::string_view>("timestamp-type", "STRING NOT NULL")),
      reads_metadata_(table_.topic.used() || table_.timestamp.used() || table_.headers.used() ||
                      table_.header_list.used() || partition_column_.used() || offset_column_.used() ||
                      timestamp_type_column_.used()),
      null_is_a_value_(IsRaw(table.options(), "format")) {
  table.BindMetadata<int>("leader-epoch", "INT");  // Always NULL: librdkafka 2.0 does not give it.
}

KafkaSource::~KafkaSource() { StopFetching(); }

std::vector<sdk::Split> KafkaSource::ListSplits(int /*parallelism*/) {
  std::vector<sdk::Split> splits;
  try {
    for (const PartitionRange& range : lister_.List()) splits.push_back(range.ToSplit());
  } catch (const Error& error) {
    // The readers ride out an outage, and the next discovery finds what this one would have.
    if (error.fault() != Fault::kExternal || !table_.table.listed_before()) throw;
  }
  return splits;
}

void KafkaSource::Open(const sdk::Split& split, const sdk::Position& position) {
  range_ = PartitionRange::Of(split);
  if (!position.cursor.empty()) range_.from_earliest = false;
  next_ = OffsetOf(position, range_);
  // The table of a restored job may have been edited.
  if (!table_.HasTopic(range_.partition.topic)) range_.stop = next_;
  table_.NoteIgnored();
  consumer_ = SharedConsumer::Of(table_, range_.table_partitions);
  if (next_ >= range_.stop) return;
  topic_ = consumer_->client().Topic(range_.partition.topic);
  consumer_->Locate(range_.partition);
  const std::lock_guard lock(queue_mutex_);
  queue_.reset(rd_kafka_queue_new(consumer_->client().get()));
  StartFetching();
}

void KafkaSource::StartFetching() {
  if (rd_kafka_consume_start_queue(topic_.get(), range_.partition.number, next_, queue_.get()) != 0)
    consumer_->client().Raise("read " + range_.partition.name(), rd_kafka_last_error());
  is_fetching_ = true;
}

void KafkaSource::StopFetching() {
  if (std::exchange(is_fetching_, false)) rd_kafka_consume_stop(topic_.get(), range_.partition.number);
}

void KafkaSource::Cancel() {
  const std::lock_guard lock(queue_mutex_);
  if (queue_) rd_kafka_queue_yield(queue_.get());
}

sdk::Progress KafkaSource::Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) {
  constexpr int kWaitMs = 200;
  if (error_ != RD_KAFKA_RESP_ERR_NO_ERROR) OnFetchError();
  if (next_ < range_.stop && Consume(0, out) == 0) {
    if (consumer_->FillsQueue(messages_in_a_row_, bytes_in_a_row_)) consumer_->Wake(range_.partition);
    messages_in_a_row_ = bytes_in_a_row_ = 0;
    if (!table_.table.cancelled()) Consume(kWaitMs, out);
  }
  // An earliest offset that has not been read from is no position yet: it may still expire without loss.
  range_.from_earliest &= next_ == range_.start;
  if (!range_.from_earliest) position = {next_, "next"};
  Report();
  if (next_ < range_.stop) return sdk::Progress::kMore;
  StopFetching();
  return sdk::Progress::kEnd;
}

int KafkaSource::Consume(int timeout_ms, sdk::Output& out) {
  struct Call {
    KafkaSource& source;
    sdk::Output& out;
    std::exception_ptr failure;
  } call{*this, out};
  const auto on_message = [](rd_kafka_message_t* message, void* opaque) {
    Call& call = *static_cast<Call*>(opaque);
    try {
      if (!call.failure) call.source.OnMessage(*message, call.out);
    } catch (...) {
      call.failure = std::current_exception();
    }
  };
  const int count = rd_kafka_consume_callback_queue(queue_.get(), timeout_ms, on_message, &call);
  if (call.failure) std::rethrow_exception(call.failure);
  return count;
}

void KafkaSource::OnMessage(const rd_kafka_message_t& message, sdk::Output& out) {
  if (error_ != RD_KAFKA_RESP_ERR_NO_ERROR || next_ >= range_.stop) return;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    error_ = message.err;
    error_text_ = rd_kafka_message_errstr(&message);
    return;
  }
  // Offsets have gaps, so the one before the stop may never come.
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF || message.offset >= range_.stop) {
    next_ = std::clamp(message.offset, next_, range_.stop);
    range_.from_earliest = false;
    return;
  }
  next_ = message.offset + 1;
  ++messages_in_a_row_;
  bytes_in_a_row_ += static_cast<int64_t>(message.len);

  const bool is_upsert = table_.flavour == Flavour::kUpsert;
  const bool is_null = message.payload == nullptr;
  if (is_null && (is_upsert ? message.key == nullptr : !null_is_a_value_)) return;
  const sdk::Change change = !is_upsert ? sdk::Change::kInsert
                             : is_null  ? sdk::Change::kDelete
                                        : sdk::Change::kUpdateAfter;
  const sdk::Row row = is_null ? out.AddRow(change) : out.AddMessage(Bytes(message.payload, message.len), change);
  if (message.key != nullptr) row.SetMessageKey(Bytes(message.key, message.key_len));
  if (reads_metadata_) SetMetadata(message, row);
}

void KafkaSource::SetMetadata(const rd_kafka_message_t& message, const sdk::Row& row) const {
  constexpr std::string_view kTypes[] = {"NoTimestampType", "CreateTime", "LogAppendTime"};
  rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const int64_t millis = rd_kafka_message_timestamp(&message, &type);
  row.Set(table_.topic, range_.partition.topic).Set(partition_column_, message.partition);
  row.Set(offset_column_, message.offset).Set(table_.timestamp, {millis}).Set(timestamp_type_column_, kTypes[type]);
  if (table_.headers.used() || table_.header_list.used()) SetHeaders(message, row);
}

void KafkaSource::SetHeaders(const rd_kafka_message_t& message, const sdk::Row& row) const {
  std::vector<std::pair<std::string, std::optional<std::string_view>>> all;
  if (rd_kafka_headers_t* headers = nullptr; rd_kafka_message_headers(&message, &headers) == 0) {
    const char* name = nullptr;
    const void* value = nullptr;
    for (size_t size = 0; rd_kafka_header_get_all(headers, all.size(), &name, &value, &size) == 0;)
      all.emplace_back(RepairUtf8(name), value == nullptr ? std::nullopt : std::optional(Bytes(value, size)));
  }
  const auto fill = [](const sdk::Cell& cell, const auto& entries) {
    cell.SetEmpty();
    for (const auto& [name, value] : entries) {
      const sdk::Cell entry = cell.Append();
      entry[0].Set(std::string_view(name));
      if (value) entry[1].Set(*value);
    }
  };
  if (table_.header_list.used()) fill(row[table_.header_list], all);
  // Of headers with one name, the last wins.
  if (table_.headers.used()) fill(row[table_.headers], std::map(all.rbegin(), all.rend()));
}

void KafkaSource::OnFetchError() {
  const rd_kafka_resp_err_t error = std::exchange(error_, RD_KAFKA_RESP_ERR_NO_ERROR);
  Client& client = consumer_->client();
  const Partition& partition = range_.partition;
  if (error != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) client.Raise("read " + partition.name(), error, error_text_);

  const int64_t earliest = client.OffsetsAt({&partition, 1}, RD_KAFKA_OFFSET_BEGINNING)[0];
  const int64_t end = client.OffsetsAt({&partition, 1}, RD_KAFKA_OFFSET_END)[0];
  if (next_ >= earliest && next_ <= end) client.Raise("read " + partition.name(), error, error_text_);
  if (range_.from_earliest) {
    range_.start = earliest;
  } else {
    const std::string gap = fmt::format("{} is to be read from offset {}, but now holds only the offsets from {} to {}",
                                        partition.name(), next_, earliest, end);
    if (!table_.table.options().Boolean("scan.ignore-lost-offsets")) {
      Fail(Fault::kData,
           "{}. Records have expired unread, or the topic was made anew. To go on from its earliest offset, set "
           "'scan.ignore-lost-offsets' = 'true'",
           gap);
    }
    table_.table.Count("kafka_offsets_lost", std::max<int64_t>(earliest - next_, 0));
    table_.table.Note("lost offsets", gap);
  }
  StopFetching();
  next_ = earliest;
  StartFetching();
}

void KafkaSource::Report() {
  int64_t earliest = 0;
  int64_t end = 0;
  rd_kafka_get_watermark_offsets(consumer_->client().get(), range_.partition.topic.c_str(), range_.partition.number,
                                 &earliest, &end);
  const int64_t lag = std::max<int64_t>(std::min(end, range_.stop) - next_, 0);
  table_.table.SetGauge("kafka_lag_records", static_cast<double>(consumer_->AddLag(lag - std::exchange(lag_, lag))));
  if (const int64_t failed = consumer_->TakeFailedCommits()) table_.table.Count("kafka_commits_failed", failed);
  if (const std::optional<std::string> trouble = consumer_->client().TakeTrouble()) {
    table_.table.Count("kafka_connection_errors", 1);
    table_.table.Note("last connection error", *trouble);
  }
}

void KafkaSource::Commit(const sdk::Split& split, const sdk::Position& position) {
  const PartitionRange listed = PartitionRange::Of(split);
  consumer_->Commit(listed.partition, OffsetOf(position, listed));
}

}  // namespace millrace::kafka
