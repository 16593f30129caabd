#include "connectors/kafka/shared_consumer.h"

#include "common/base/clock.h"
#include "common/base/error.h"

namespace millrace::kafka {
namespace {

Settings ConsumerSettings(const Properties& properties, int64_t subtask_partitions) {
  constexpr int64_t kSubtaskKilobytes = 128 << 10;
  const int64_t kilobytes = std::clamp<int64_t>(kSubtaskKilobytes / subtask_partitions, 1 << 10, 32 << 10);
  Settings settings = properties.Resolve({{"queued.max.messages.kbytes", std::to_string(kilobytes)},
                                          {"queued.min.messages", std::to_string(kilobytes * 4)},
                                          {"fetch.max.bytes", "52428800"},
                                          // A partition that has drained its queue waits for the others' fetch.
                                          {"fetch.wait.max.ms", "100"},
                                          {"fetch.error.backoff.ms", "100"}});
  settings["enable.auto.commit"] = settings["auto.commit.enable"] = settings["enable.auto.offset.store"] = "false";
  settings["auto.offset.reset"] = "error";
  settings["enable.partition.eof"] = "true";
  settings["consume.callback.max.messages"] = "4096";
  return settings;
}

}  // namespace

std::shared_ptr<SharedConsumer> SharedConsumer::Of(const KafkaTable& table, int64_t table_partitions) {
  static std::mutex mutex;
  static auto& open = *new std::map<std::string, std::weak_ptr<SharedConsumer>>();
  const sdk::Subtask subtask = table.table.subtask();
  std::string key = fmt::format("{} {} {} {}", subtask.job_id, subtask.attempt, subtask.node, subtask.index);
  for (const auto& [name, value] : table.properties.settings) key += sdk::Pack({name, value});

  const std::lock_guard lock(mutex);
  std::erase_if(open, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<SharedConsumer> consumer = open[key].lock();
  if (consumer) return consumer;
  const int64_t partitions = std::max<int64_t>(table_partitions / subtask.parallelism, 1);
  open[key] = consumer =
      std::make_shared<SharedConsumer>(table.properties, ConsumerSettings(table.properties, partitions));
  return consumer;
}

SharedConsumer::SharedConsumer(const Properties& properties, Settings settings)
    : has_group_(!properties.Get("group.id").empty()),
      queue_messages_(std::stoll(settings["queued.min.messages"])),
      queue_bytes_(std::stoll(settings["queued.max.messages.kbytes"]) * 1000),
      client_(RD_KAFKA_CONSUMER, settings, properties.timeout_ms),
      commit_answers_(rd_kafka_queue_new(client_.get())) {}

SharedConsumer::~SharedConsumer() {
  constexpr int64_t kPatienceMs = 2000;
  const int64_t deadline = SteadyMillis() + kPatienceMs;
  while (open_commits_ > 0 && SteadyMillis() < deadline) rd_kafka_queue_poll_callback(commit_answers_.get(), 10);
}

void SharedConsumer::Locate(const Partition& partition) {
  const std::lock_guard lock(mutex_);
  int& count = partition_counts_[partition.topic];
  if (partition.number >= count) count = client_.CountPartitions(partition.topic);
  if (partition.number >= count) client_.Raise("read " + partition.name(), RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
}

// Any request wakes the thread of the partition's leader. The answer is of no interest.
void SharedConsumer::Wake(const Partition& partition) {
  rd_kafka_offsets_for_times(client_.get(), ListOf({&partition, 1}, RD_KAFKA_OFFSET_END).get(), 5);
}

void SharedConsumer::Commit(const Partition& partition, int64_t offset) {
  if (!has_group_) return;
  const auto on_answer = [](rd_kafka_t*, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t*, void* opaque) {
    SharedConsumer& self = *static_cast<SharedConsumer*>(opaque);
    --self.open_commits_;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) ++self.failed_commits_;
  };
  ++open_commits_;
  const PartitionList list = ListOf({&partition, 1}, offset);
  if (const auto code = rd_kafka_commit_queue(client_.get(), list.get(), commit_answers_.get(), on_answer, this))
    on_answer(nullptr, code, nullptr, this);
}

int64_t SharedConsumer::TakeFailedCommits() {
  rd_kafka_queue_poll_callback(commit_answers_.get(), 0);
  return failed_commits_.exchange(0);
}

}  // namespace millrace::kafka
