#include "tests/streams/brokers.h"

#include <gtest/gtest.h>
#include <librdkafka/rdkafka_mock.h>

#include "common/base/secrets.h"
#include "common/base/text.h"
#include "tests/connectors/loopback.h"

namespace millrace::testing {
namespace {

constexpr int kTimeoutMs = 60'000;
constexpr int kMockBrokers = 3;

std::string RunKcat(Lines command, const Lines& flags, const std::string& input = "") {
  command.insert(command.begin(), "kcat");
  command.insert(command.end(), flags.begin(), flags.end());
  const Finished run = RunToEnd(command, {}, input);
  if (run.status != 0) throw std::runtime_error("kcat has failed: " + run.errors);
  return run.output;
}

}  // namespace

Brokers::Brokers(Kind kind, const std::vector<std::string>& fake_flags) {
  if (const char* real = std::getenv("MILLRACE_TEST_KAFKA"); real != nullptr && kind != Kind::kOnlyFake) {
    address_ = real;
  } else if (kind == Kind::kMock) {
    mock_ = rd_kafka_mock_cluster_new(admin().get(), kMockBrokers);
    address_ = rd_kafka_mock_cluster_bootstraps(mock_);
  } else {
    fake_port_ = FreePort();
    address_ = "127.0.0.1:" + std::to_string(fake_port_);
    Lines arguments = fake_flags;
    arguments.push_back(std::to_string(fake_port_));
    fake_ = StartFixture("fake_kafka.py", arguments);
  }
}

Brokers::~Brokers() {
  if (mock_ != nullptr) rd_kafka_mock_cluster_destroy(mock_);
  if (fake_) {
    EXPECT_EQ(fake_->errors(), "");
  }
}

kafka::Client& Brokers::admin() {
  if (!client_) {
    const kafka::Settings settings = {{"bootstrap.servers", address_}, {"allow.auto.create.topics", "false"}};
    client_ = std::make_unique<kafka::Client>(RD_KAFKA_PRODUCER, settings, kTimeoutMs);
  }
  return *client_;
}

std::string Brokers::Options(const std::string& topic, const std::string& connector) const {
  return fmt::format("'connector' = '{}', 'topic' = '{}', 'properties.bootstrap.servers' = '{}'", connector, topic,
                     address_);
}

void Brokers::AwaitAdmin(const std::function<void(rd_kafka_t*, rd_kafka_queue_t*)>& send) {
  const kafka::QueueHandle answers(rd_kafka_queue_new(admin().get()));
  send(admin().get(), answers.get());
  const std::unique_ptr<rd_kafka_event_t, kafka::Destroyer<rd_kafka_event_destroy>> answer(
      rd_kafka_queue_poll(answers.get(), -1));
  if (rd_kafka_event_error(answer.get()) != 0) throw std::runtime_error(rd_kafka_event_error_string(answer.get()));
}

std::string Brokers::CreateTopic(int partitions, const std::string& prefix) {
  const std::string name = prefix + '.' + RandomHex(6);
  if (mock_ != nullptr) {
    rd_kafka_mock_topic_create(mock_, name.c_str(), partitions, 1);
    return name;
  }
  rd_kafka_NewTopic_t* topic = rd_kafka_NewTopic_new(name.c_str(), partitions, 1, nullptr, 0);
  AwaitAdmin([&](auto* client, auto* answers) { rd_kafka_CreateTopics(client, &topic, 1, nullptr, answers); });
  rd_kafka_NewTopic_destroy(topic);
  WaitUntil("the topic exists", [&] { return admin().CountPartitions(name) == partitions; });
  return name;
}

void Brokers::GrowTopic(const std::string& topic, int partitions) {
  rd_kafka_NewPartitions_t* more = rd_kafka_NewPartitions_new(topic.c_str(), partitions, nullptr, 0);
  AwaitAdmin([&](auto* client, auto* answers) { rd_kafka_CreatePartitions(client, &more, 1, nullptr, answers); });
  rd_kafka_NewPartitions_destroy(more);
  WaitUntil("the partitions exist", [&] { return admin().CountPartitions(topic) == partitions; });
}

void Brokers::DeleteRecords(const std::string& topic, int64_t before) {
  const kafka::Partition first{topic, 0};
  rd_kafka_DeleteRecords_t* records = rd_kafka_DeleteRecords_new(kafka::ListOf({&first, 1}, before).get());
  AwaitAdmin([&](auto* client, auto* answers) { rd_kafka_DeleteRecords(client, &records, 1, nullptr, answers); });
  rd_kafka_DeleteRecords_destroy(records);
}

void Brokers::SetDown(bool down) {
  if (fake_) Steer(down ? "down" : "up");
  for (int broker = 1; mock_ != nullptr && broker <= kMockBrokers; ++broker)
    down ? rd_kafka_mock_broker_set_down(mock_, broker) : rd_kafka_mock_broker_set_up(mock_, broker);
}

void Brokers::Steer(const std::string& command) const {
  const auto size = static_cast<char>(command.size());
  const std::string header = {0, 0, 0, static_cast<char>(size + 10), 0x03, '\xE8', 0, 0, 0, 0, 0, 0, 0, size};
  const Descriptor connection = ConnectTo(fake_port_, SOCK_STREAM);
  connection.WriteAll(header + command, "the fake");
  char nothing = 0;
  EXPECT_EQ(read(connection.get(), &nothing, 1), 0);
}

void Brokers::Produce(const std::string& topic, int partition, const Lines& lines, const Lines& kcat_flags) const {
  RunKcat({"-P", "-b", address_, "-t", topic, "-p", std::to_string(partition), "-X", "sticky.partitioning.linger.ms=0"},
          kcat_flags, Join(lines, "\n") + '\n');
}

Lines Brokers::Consume(const std::string& topic, const std::string& format, const Lines& kcat_flags) const {
  return LinesOf(
      RunKcat({"-C", "-b", address_, "-t", topic, "-e", "-q", "-Z", "-f", format + "\\n", "-X", "fetch.wait.max.ms=10"},
              kcat_flags));
}

int64_t Brokers::Committed(const std::string& group, const std::string& topic, int partition) const {
  const kafka::Partition place{topic, partition};
  return kafka::Client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", address_}, {"group.id", group}}, kTimeoutMs)
      .Committed({&place, 1})[0];
}

}  // namespace millrace::testing
