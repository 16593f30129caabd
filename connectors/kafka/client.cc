#include "connectors/kafka/client.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::kafka {
namespace {

bool IsForbidden(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
         code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT;
}

bool IsTooLarge(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

}  // namespace

PartitionList ListOf(std::span<const Partition> partitions, int64_t offset, std::string_view metadata) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const Partition& partition : partitions) {
    rd_kafka_topic_partition_t* entry =
        rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number);
    entry->offset = offset;
    if (metadata.empty()) continue;
    entry->metadata = std::memcpy(rd_kafka_mem_malloc(nullptr, metadata.size()), metadata.data(), metadata.size());
    entry->metadata_size = metadata.size();
  }
  return list;
}

Client::Client(rd_kafka_type_t type, const Settings& settings, int timeout_ms, const Configure& configure)
    : servers_(settings.at("bootstrap.servers")), timeout_ms_(timeout_ms) {
  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  char reason[512] = "";
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason, sizeof reason) != RD_KAFKA_CONF_OK)
      Fail(Fault::kUser, "option 'properties.{}': {}", name, reason);
  }
  // Its log would pass by the engine's masking of secrets. What matters in it comes as errors too.
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* text, void* self) {
    static_cast<Client*>(self)->OnError(static_cast<rd_kafka_resp_err_t>(code), text);
  });
  if (configure) configure(conf.get());
  handle_ = rd_kafka_new(type, conf.get(), reason, sizeof reason);
  if (handle_ == nullptr) Fail(Fault::kUser, "the options 'properties.*' do not make a Kafka client: {}", reason);
  std::ignore = conf.release();
}

Client::~Client() { rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

void Client::OnError(rd_kafka_resp_err_t code, const char* reason) {
  const std::lock_guard lock(mutex_);
  is_shut_out_ |= code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR__AUTHENTICATION;
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
  trouble_ = Excerpt(reason, 500);
  has_new_trouble_ = true;
}

std::optional<std::string> Client::TakeTrouble() {
  rd_kafka_poll(handle_, 0);
  const std::lock_guard lock(mutex_);
  return std::exchange(has_new_trouble_, false) ? std::optional(trouble_) : std::nullopt;
}

void Client::Raise(std::string_view action, rd_kafka_resp_err_t code, std::string_view detail) {
  const Fault fault = IsForbidden(code) ? Fault::kUser : IsTooLarge(code) ? Fault::kData : Fault::kExternal;
  rd_kafka_poll(handle_, 0);
  const std::lock_guard lock(mutex_);
  Fail(fault, "cannot {} at {}: {}{}", action, servers_, detail.empty() ? rd_kafka_err2str(code) : detail,
       fault != Fault::kExternal || trouble_.empty() ? "" : ". The last trouble: " + trouble_);
}

TopicHandle Client::Topic(const std::string& name) const {
  TopicHandle topic(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (!topic) Fail(Fault::kUser, "cannot use topic '{}': {}", Excerpt(name), rd_kafka_err2str(rd_kafka_last_error()));
  return topic;
}

// The first tries are short, so that brokers that are down are soon reported.
void Client::Ask(std::string_view action, const std::function<rd_kafka_resp_err_t(int)>& ask) {
  const auto take_shut_out = [&] {
    rd_kafka_poll(handle_, 0);
    const std::lock_guard lock(mutex_);
    return std::exchange(is_shut_out_, false);
  };
  const int64_t deadline = SteadyMillis() + timeout_ms_;
  for (int64_t wait_ms = 500;; wait_ms = std::min<int64_t>(2 * wait_ms, std::max(timeout_ms_ / 10, 500))) {
    const rd_kafka_resp_err_t code = ask(static_cast<int>(std::clamp<int64_t>(deadline - SteadyMillis(), 1, wait_ms)));
    const bool is_shut_out = take_shut_out();
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    if (IsForbidden(code) || is_shut_out || SteadyMillis() >= deadline) Raise(action, code);
    if (between_tries_) between_tries_();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

std::map<std::string, int> Client::Describe(const std::string& topic) {
  const TopicHandle only = topic.empty() ? nullptr : Topic(topic);
  std::map<std::string, int> counts;
  Ask(only ? "find topic '" + topic + "'" : "list the topics", [&](int timeout_ms) {
    const rd_kafka_metadata_t* answer = nullptr;
    if (const auto code = rd_kafka_metadata(handle_, only ? 0 : 1, only.get(), &answer, timeout_ms)) return code;
    const std::unique_ptr<const rd_kafka_metadata_t, Destroyer<rd_kafka_metadata_destroy>> owner(answer);
    for (const rd_kafka_metadata_topic_t& found : std::span(answer->topics, answer->topic_cnt)) {
      if (found.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        counts[found.topic] = found.partition_cnt;
      } else if (only && found.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        return found.err;
      }
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return counts;
}

int Client::CountPartitions(const std::string& topic) { return Describe(topic)[topic]; }

std::map<std::string, int> Client::AllTopics() { return Describe(""); }

std::vector<int64_t> Client::AskOffsets(std::string_view action, std::span<const Partition> partitions, int64_t given,
                                        decltype(rd_kafka_committed)* ask) {
  std::vector<int64_t> offsets;
  if (partitions.empty()) return offsets;
  Ask(action, [&](int timeout_ms) {
    const PartitionList list = ListOf(partitions, given);
    if (const rd_kafka_resp_err_t code = ask(handle_, list.get(), timeout_ms)) return code;
    offsets.clear();
    for (const Partition& partition : partitions) {
      const auto* entry = rd_kafka_topic_partition_list_find(list.get(), partition.topic.c_str(), partition.number);
      if (entry->err != RD_KAFKA_RESP_ERR_NO_ERROR) return entry->err;
      offsets.push_back(entry->offset);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return offsets;
}

std::vector<int64_t> Client::OffsetsAt(std::span<const Partition> partitions, int64_t time) {
  std::vector<int64_t> offsets = AskOffsets("look up offsets", partitions, time, rd_kafka_offsets_for_times);
  if (time < 0 && std::ranges::any_of(offsets, [](int64_t offset) { return offset < 0; }))
    Raise("look up offsets", RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  return offsets;
}

std::vector<int64_t> Client::Committed(std::span<const Partition> partitions) {
  return AskOffsets("read a group's offsets", partitions, RD_KAFKA_OFFSET_INVALID, rd_kafka_committed);
}

}  // namespace millrace::kafka
