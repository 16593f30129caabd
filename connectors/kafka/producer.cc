#include "connectors/kafka/producer.h"

#include "common/base/clock.h"
#include "common/base/error.h"

namespace millrace::kafka {
namespace {

bool HasOwnPartitioner(const sdk::Table& table) {
  return table.options().Has("sink.partitioner") && table.options().String("sink.partitioner") != "default";
}

Settings ProducerSettings(const KafkaTable& table, const std::string& transactional_id) {
  const std::string acks = table.properties.Get("acks", "all");
  const bool is_idempotent = (acks == "all" || acks == "-1") && table.properties.Get("enable.idempotence") != "false";
  Settings settings = table.properties.Resolve({{"partitioner", "murmur2_random"},
                                                {"enable.idempotence", is_idempotent ? "true" : "false"},
                                                // Otherwise a retry could overtake.
                                                {"max.in.flight", is_idempotent ? "5" : "1"},
                                                {"queue.buffering.max.kbytes", "32768"},
                                                {"message.max.bytes", "1048576"}});
  settings["delivery.report.only.error"] = "true";
  if (HasOwnPartitioner(table.table)) settings["sticky.partitioning.linger.ms"] = "0";
  if (transactional_id.empty()) return settings;
  settings["transactional.id"] = transactional_id;
  // No transaction waits for a checkpoint, so the hour that Flink's scripts ask for would only be refused by brokers.
  constexpr int64_t kLongestMs = 15 * 60'000;
  settings["transaction.timeout.ms"] = std::to_string(
      std::min<int64_t>(std::stoll(table.properties.Get("transaction.timeout.ms", "60000")), kLongestMs));
  settings.erase("message.timeout.ms");
  return settings;
}

// The client takes a null pointer for a missing key or value.
void* PointerTo(Record::Bytes bytes) {
  return const_cast<char*>(!bytes ? nullptr : bytes->empty() ? "" : bytes->data());
}

}  // namespace

Producer::Producer(const KafkaTable& table, int writer, const std::string& transactional_id)
    : table_(table.table),
      partitioner_(table_.options().String("sink.partitioner")),
      writer_(writer),
      client_(RD_KAFKA_PRODUCER, ProducerSettings(table, transactional_id), table.properties.timeout_ms,
              [this](rd_kafka_conf_t* conf) { Configure(conf); }) {
  client_.CheckBetweenTries([this] { CheckPatience(); });
}

Producer::~Producer() {
  rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
}

void Producer::Configure(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    Producer& self = *static_cast<Producer*>(message->_private);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR || self.failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) return;
    self.failure_ = message->err;
    self.failed_topic_ = rd_kafka_topic_name(message->rkt);
  });
  if (!HasOwnPartitioner(table_)) return;
  rd_kafka_topic_conf_set_partitioner_cb(
      rd_kafka_conf_get_default_topic_conf(conf),
      [](const rd_kafka_topic_t* topic, const void* key, size_t key_size, int32_t partitions, void*, void* self) {
        return static_cast<Producer*>(self)->Choose(topic, key, key_size, partitions);
      });
}

int32_t Producer::Choose(const rd_kafka_topic_t* topic, const void* key, size_t key_size, int32_t partitions) {
  if (partitioner_ == "fixed") return writer_ % partitions;
  if (key == nullptr) return static_cast<int32_t>(turn_++ % partitions);
  return rd_kafka_msg_partitioner_murmur2(topic, key, key_size, partitions, nullptr, nullptr);
}

rd_kafka_topic_t* Producer::TopicNamed(std::string_view name) {
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    found = topics_.emplace(name, client_.Topic(std::string(name))).first;
    // Unless it is asked now, the client looks for the topic's leaders only after a second.
    client_.CountPartitions(found->first);
  }
  return found->second.get();
}

rd_kafka_resp_err_t Producer::Queue(const Record& record) {
  std::unique_ptr<rd_kafka_headers_t, Destroyer<rd_kafka_headers_destroy>> headers;
  if (!record.headers.empty()) headers.reset(rd_kafka_headers_new(4));
  for (std::string_view rest = record.headers; !rest.empty();) {
    const Record::Bytes name = TakeBytes(rest);
    const Record::Bytes value = TakeBytes(rest);
    rd_kafka_header_add(headers.get(), static_cast<const char*>(PointerTo(name)), std::ssize(*name), PointerTo(value),
                        std::ssize(value.value_or("")));
  }
  const rd_kafka_vu_t parts[] = {
      {.vtype = RD_KAFKA_VTYPE_RKT, .u = {.rkt = TopicNamed(record.topic)}},
      {.vtype = RD_KAFKA_VTYPE_MSGFLAGS, .u = {.i = RD_KAFKA_MSG_F_COPY}},
      {.vtype = RD_KAFKA_VTYPE_KEY, .u = {.mem = {PointerTo(record.key), record.key.value_or("").size()}}},
      {.vtype = RD_KAFKA_VTYPE_VALUE, .u = {.mem = {PointerTo(record.value), record.value.value_or("").size()}}},
      {.vtype = RD_KAFKA_VTYPE_TIMESTAMP, .u = {.i64 = record.timestamp}},
      {.vtype = RD_KAFKA_VTYPE_OPAQUE, .u = {.ptr = this}},
      {.vtype = RD_KAFKA_VTYPE_HEADERS, .u = {.headers = headers.get()}}};
  const std::unique_ptr<rd_kafka_error_t, Destroyer<rd_kafka_error_destroy>> error(
      rd_kafka_produceva(client_.get(), parts, std::size(parts)));
  if (error) return rd_kafka_error_code(error.get());
  std::ignore = headers.release();
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void Producer::Send(const Record& record) {
  for (rd_kafka_resp_err_t code; (code = Queue(record)) != RD_KAFKA_RESP_ERR_NO_ERROR;) {
    CheckDeliveries();
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) client_.Raise(fmt::format("write to topic '{}'", record.topic), code);
    CheckPatience();
    rd_kafka_poll(client_.get(), 1);
  }
}

void Producer::CheckDeliveries() {
  if (const std::optional<std::string> trouble = client_.TakeTrouble()) {
    table_.Count("kafka_connection_errors", 1);
    table_.Note("last connection error", *trouble);
  }
  if (char reason[512]; const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_.get(), reason, sizeof reason))
    client_.Raise("write", fatal, reason);
  if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) client_.Raise("write to topic '" + failed_topic_ + "'", failure_);
}

void Producer::Flush() {
  // A record that is acknowledged causes no event, so a long wait would not end early.
  while (rd_kafka_flush(client_.get(), 2) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    CheckDeliveries();
    CheckPatience();
  }
  CheckDeliveries();
}

void Producer::CheckPatience() {
  constexpr int64_t kPatienceMs = 3000;
  if (!table_.cancelled()) return;
  if (!cancelled_at_) cancelled_at_ = SteadyMillis();
  if (SteadyMillis() - *cancelled_at_ > kPatienceMs) client_.Raise("finish writing", RD_KAFKA_RESP_ERR__TIMED_OUT);
}

}  // namespace millrace::kafka
