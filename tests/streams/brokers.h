#pragma once

#include "connectors/kafka/client.h"
#include "tests/streams/stream_support.h"

struct rd_kafka_mock_cluster_s;

namespace millrace::testing {

// Kafka for one test, with kcat as the outside client. Where MILLRACE_TEST_KAFKA names real brokers, as "host:port",
// they take the place of either kind.
class Brokers {
 public:
  enum class Kind {
    kMock,      // librdkafka's mock cluster of three.
    kFake,      // fixtures/fake_kafka.py
    kOnlyFake,  // The same, for a test that steers it or gives it flags. Real brokers never stand in.
  };

  explicit Brokers(Kind kind, const std::vector<std::string>& fake_flags = {});
  ~Brokers();

  const std::string& address() const { return address_; }
  bool is_real() const { return !fake_ && mock_ == nullptr; }
  // "'connector' = ..., 'topic' = ..., 'properties.bootstrap.servers' = ..."
  std::string Options(const std::string& topic, const std::string& connector = "kafka") const;

  // Gives its name, which is new.
  std::string CreateTopic(int partitions, const std::string& prefix = "topic");
  // These two are not for the mock.
  void GrowTopic(const std::string& topic, int partitions);
  void DeleteRecords(const std::string& topic, int64_t before);
  // Real brokers stay up.
  void SetDown(bool down);
  void Steer(const std::string& command) const;

  // One record for each line. With partition -1 they are spread.
  void Produce(const std::string& topic, int partition, const Lines& lines, const Lines& kcat_flags = {}) const;
  // All committed records, each as `format` says, in order within a partition.
  Lines Consume(const std::string& topic, const std::string& format = "%s", const Lines& kcat_flags = {}) const;
  int64_t Committed(const std::string& group, const std::string& topic, int partition = 0) const;

 private:
  kafka::Client& admin();
  void AwaitAdmin(const std::function<void(rd_kafka_t*, rd_kafka_queue_t*)>& send);

  std::string address_;
  int fake_port_ = 0;
  std::unique_ptr<Process> fake_;
  std::unique_ptr<kafka::Client> client_;
  rd_kafka_mock_cluster_s* mock_ = nullptr;
};

}  // namespace millrace::testing
