#include "connectors/kafka/kafka_sink.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/kafka/producer.h"

namespace millrace::kafka {
namespace {

void AppendHeaders(sdk::Value entries, std::string& bytes) {
  for (size_t i = 0; !entries.is_null() && i < entries.size(); ++i) {
    const sdk::Value entry = entries[i];
    if (entry.is_null() || entry[0].is_null()) Fail(Fault::kData, "a header's name is NULL");
    AppendBytes(entry[0].As<std::string_view>(), bytes);
    AppendBytes(entry[1].is_null() ? Record::Bytes() : entry[1].As<std::string_view>(), bytes);
  }
}

}  // namespace

KafkaSink::KafkaSink(sdk::Table& table, Flavour flavour)
    : table_(table, flavour),
      raw_key_(RawColumn("key.format", table_.key_columns)),
      raw_value_(flavour == Flavour::kPlain ? RawColumn("format", table_.value_columns) : std::nullopt),
      largest_record_(std::stoull(table_.properties.Get("message.max.bytes", "1048576"))),
      buffer_rows_(table.options().Integer("sink.buffer-flush.max-rows")),
      buffer_ms_(table.options().Integer("sink.buffer-flush.interval")) {
  if ((buffer_rows_ > 0) != (buffer_ms_ > 0))
    Fail(Fault::kUser, "the options 'sink.buffer-flush.max-rows' and 'sink.buffer-flush.interval' go together");
  const std::string acks = table_.properties.Get("acks", "all");
  const bool is_exact = table.options().String("sink.delivery-guarantee") == "exactly-once";
  if (is_exact && acks != "all" && acks != "-1") Fail(Fault::kUser, "'exactly-once' needs 'properties.acks' = 'all'");
  if (is_exact) table.traits().guarantee = sdk::Guarantee::kExactlyOnce;
  if (acks == "0" || acks == "1") table.traits().guarantee = sdk::Guarantee::kAtMostOnce;
  delivery_ = is_exact ? ExactlyOnce(table_) : AtLeastOnce(table_);
}

// The format still encodes a column that is bound as a key.
KafkaSink::MaybeColumn KafkaSink::RawColumn(std::string_view format_option, const std::vector<std::string>& columns) {
  if (!IsRaw(table_.table.options(), format_option) || columns.size() != 1) return std::nullopt;
  return table_.table.BindKey<sdk::Any>(columns[0]);
}

void KafkaSink::Verify() {
  constexpr int kTries = 10;
  Producer producer(table_, 0);
  if (table_.topics.empty()) producer.client().AllTopics();
  for (const std::string& topic : table_.topics) {
    // Brokers that create a topic when asked for it take a moment.
    for (int tries = 1; producer.client().CountPartitions(topic) == 0; ++tries) {
      if (tries == kTries) Fail(Fault::kUser, "there is no topic '{}', and the brokers do not create it", topic);
      table_.table.Sleep(std::chrono::milliseconds(200));
    }
  }
}

void KafkaSink::Recover(const std::vector<std::string>& staged) {
  table_.NoteIgnored();
  RecoverStaged(table_, staged);
}

std::string_view KafkaSink::TopicOf(const sdk::Input& rows, size_t row) {
  if (rows.IsNull(table_.topic, row)) {
    if (table_.topics.size() == 1) return table_.topics[0];
    Fail(Fault::kData, "it has several topics, so each row needs one, in a column `topic STRING METADATA`");
  }
  const std::string_view topic = rows.Get(table_.topic, row);
  if (topic.empty() || topic != checked_topic_) {
    if (!table_.HasTopic(topic)) Fail(Fault::kData, "'{}' is not one of the table's topics", Excerpt(topic));
    checked_topic_ = topic;
  }
  return topic;
}

Record KafkaSink::RecordOf(const sdk::Input& rows, size_t row) {
  const auto is_null = [&](const MaybeColumn& column) { return column && rows.IsNull(*column, row); };
  const sdk::Change change = rows.change(row);
  const bool deletes =
      table_.flavour == Flavour::kUpsert && (change == sdk::Change::kDelete || change == sdk::Change::kUpdateBefore);
  Record record{.topic = TopicOf(rows, row), .timestamp = rows.Get(table_.timestamp, row).millis};
  if (!table_.key_columns.empty() && !is_null(raw_key_)) record.key = rows.EncodedKey(row);
  if (!deletes && !is_null(raw_value_)) record.value = rows.Encoded(row);
  if (record.timestamp < 0) Fail(Fault::kData, "a record's timestamp cannot lie before 1970");
  headers_.clear();
  AppendHeaders(rows.Get(table_.headers, row), headers_);
  AppendHeaders(rows.Get(table_.header_list, row), headers_);
  record.headers = headers_;
  // The client would refuse it too, but only once it is in a checkpoint, from where it could never be published.
  constexpr size_t kFraming = 128;
  if (record.size() + kFraming > largest_record_) {
    Fail(Fault::kData, "a record of {} bytes does not fit 'properties.max.request.size', which is {}", record.size(),
         largest_record_);
  }
  return record;
}

void KafkaSink::Write(const sdk::Input& rows) {
  for (size_t row = 0; row < rows.size(); ++row) {
    const Record record = RecordOf(rows, row);
    buffer_rows_ > 0 ? Buffer(record) : delivery_->Add(record);
  }
  Flush();
}

void KafkaSink::Buffer(const Record& record) {
  if (buffer_.empty()) buffer_due_at_ = SteadyMillis() + buffer_ms_;
  std::string key(record.topic);
  AppendBytes(record.key, key);
  std::string& last = buffer_[key];
  last.clear();
  record.AppendTo(last);
  if (buffer_.size() >= buffer_rows_) EmptyBuffer();
}

void KafkaSink::EmptyBuffer() {
  for (const auto& [key, bytes] : buffer_) {
    std::string_view rest = bytes;
    delivery_->Add(Record::Take(rest));
  }
  buffer_.clear();
}

void KafkaSink::Flush() {
  if (!buffer_.empty() && SteadyMillis() >= buffer_due_at_) EmptyBuffer();
  delivery_->Poll();
}

std::string KafkaSink::Stage(int64_t /*checkpoint*/, int64_t /*watermark*/) {
  EmptyBuffer();
  return delivery_->Stage();
}

}  // namespace millrace::kafka
