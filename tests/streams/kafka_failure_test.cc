#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "common/base/error.h"
#include "common/columns/column_builder.h"
#include "connectors/host/table_sink.h"
#include "tests/connectors/scan_driver.h"
#include "tests/streams/brokers.h"
#include "tests/streams/job_watch.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using enum Brokers::Kind;

std::string CsvTopic(const std::string& options) {
  return fmt::format("{} CREATE TEMPORARY TABLE t (n BIGINT) WITH ({}, 'format' = 'csv');", kFastCheckpoints, options);
}
std::string InputTable(const Brokers& brokers, const std::string& topic) {
  return "CREATE TEMPORARY TABLE input (n BIGINT) WITH (" + brokers.Options(topic) +
         ", 'format' = 'csv', 'scan.startup.mode' = 'earliest-offset');";
}
const std::string kExact = ", 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'test'";

TEST(KafkaFailureTest, ASourceIsExactAcrossAKillAnOutageAndLaterPartitions) {
  Brokers brokers(kMock);
  TestCluster cluster;
  const std::string prefix = brokers.CreateTopic(1);
  const std::string topic = brokers.CreateTopic(4, prefix);
  brokers.Produce(topic, -1, {"-1"});
  const std::string job = cluster.Submit(
      CsvTopic(fmt::format("'connector' = 'kafka', 'topic-pattern' = '{0}\\..+', 'properties.group.id' = '{0}', "
                           "'properties.bootstrap.servers' = '{1}', 'scan.startup.mode' = 'latest-offset', "
                           "'scan.topic-partition-discovery.interval' = '300 ms'",
                           prefix, brokers.address())) +
      FilesTable(cluster.folder()) +
      "SET 'millrace.source.rows-per-second' = '2000'; INSERT INTO files SELECT * FROM t");
  cluster.AwaitCheckpoint(job);
  brokers.Produce(topic, -1, Numbers(0, 3000));
  AwaitLines(cluster.folder(), 1);
  cluster.KillWorker(0);
  // A topic that is found after a restart is new too, so it starts at its earliest offset.
  const std::string later = brokers.CreateTopic(1, prefix);
  brokers.Produce(later, 0, Numbers(3000, 3500));
  AwaitRestart(cluster, job);
  brokers.SetDown(true);
  if (!brokers.is_real())
    cluster.Await(job, "the outage is noticed", [restarts = cluster.Status(job).restarts()](const auto& status) {
      return Counter(status, "kafka_connection_errors") > 0 || status.restarts() > restarts;
    });
  brokers.SetDown(false);
  brokers.Produce(topic, -1, Numbers(3500, 4000));
  AwaitLines(cluster.folder(), 4000);
  cluster.Await(job, "there is no lag", [](const auto& status) {
    const auto& gauges = status.nodes(0).metrics().gauges();
    return gauges.contains("kafka_lag_records") && gauges.at("kafka_lag_records") == 0;
  });
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  EXPECT_TRUE(LinesIn(cluster.folder()) == Sorted(Numbers(0, 4000)));
  WaitUntil("the offset is committed", [&] { return brokers.Committed(prefix, later) == 500; });
}

TEST(KafkaFailureTest, ARestartBeforeTheFirstCheckpointSkipsNothing) {
  Brokers brokers(kFake);
  TestCluster cluster(1);
  const std::string topic = brokers.CreateTopic(1);
  const std::string job = cluster.Submit(
      CsvTopic(brokers.Options(topic) +
               ", 'scan.startup.mode' = 'latest-offset', 'scan.topic-partition-discovery.interval' = '100 ms'") +
      FilesTable(cluster.folder()) +
      "SET 'execution.checkpointing.interval' = '1 h'; INSERT INTO files SELECT * FROM t");
  cluster.Await(job, "it runs", [](const auto& status) { return status.state() == proto::RUNNING; });
  cluster.KillWorker(0);
  brokers.GrowTopic(topic, 2);
  brokers.Produce(topic, 0, {"0"});
  brokers.Produce(topic, 1, {"1"});
  cluster.AddWorker();
  cluster.Await(job, "both are read", [](const auto& status) { return Counter(status, "records_out") >= 2; });
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  EXPECT_EQ(LinesIn(cluster.folder()), Numbers(0, 2));
}

TEST(KafkaFailureTest, ASinkLosesNothingAcrossAKillAndAnOutage) {
  Brokers brokers(kMock);
  TestCluster cluster;
  const std::string topic = brokers.CreateTopic(3);
  const std::string job = cluster.Submit(CsvTopic(brokers.Options(topic)) + NumbersTable(6000, 2000) +
                                         "INSERT INTO t SELECT * FROM numbers");
  AwaitRows(cluster, job);
  brokers.SetDown(true);
  if (!brokers.is_real())
    cluster.Await(job, "the outage is noticed",
                  [](const auto& status) { return Counter(status, "kafka_connection_errors") > 0; });
  cluster.KillWorker(0);
  brokers.SetDown(false);
  ASSERT_EQ(cluster.AwaitEnd(job).state(), proto::FINISHED);
  EXPECT_TRUE(Distinct(brokers.Consume(topic)) == Sorted(Numbers(0, 6000)));
}

// Each worker kills itself at one step of the protocol, and the next has other slots.
TEST(KafkaFailureTest, AnExactSinkSurvivesACrashAtEveryStep) {
  Brokers brokers(kFake);
  TestCluster cluster(0);
  const std::string input = brokers.CreateTopic(3);
  const std::string topic = brokers.CreateTopic(3);
  const std::string job = cluster.Submit(CsvTopic(brokers.Options(topic) + kExact) + InputTable(brokers, input) +
                                         "INSERT INTO t SELECT * FROM input");
  int steps = 0;
  for (const std::string step :
       {"after-stage", "before-publish", "before-kafka-commit", "after-recover", "after-publish"}) {
    brokers.Produce(input, -1, Numbers(600 * steps, 600 * (steps + 1)));
    cluster.WrapDaemons({"env", "MILLRACE_CRASH_AT=" + step});
    EXPECT_EQ(cluster.worker(cluster.AddWorker(3 - steps++ % 3)).process->Wait(), 128 + SIGKILL) << step;
  }
  cluster.WrapDaemons({});
  cluster.AddWorker(2);
  WaitUntil("all is published", [&] { return Distinct(brokers.Consume(topic)).size() == 3000; });
  cluster.AwaitCheckpoint(job);
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  cluster.AwaitEnd(job);
  EXPECT_TRUE(Sorted(brokers.Consume(topic)) == Sorted(Numbers(0, 3000)));
  // The crash before a commit has left aborted records, which the source passes over as kcat does.
  EXPECT_GT(brokers.Consume(topic, "%s", {"-X", "isolation.level=read_uncommitted"}).size(), 3000);
  const std::string whole = ", 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";
  EXPECT_EQ(LinesOf(RunMillrace(
                        {"sql", "--output", "csv", "-e", CsvTopic(brokers.Options(topic) + whole) + "SELECT * FROM t"})
                        .output)
                .size(),
            3001);
}

// The one checkpoint has three pieces, and the first is committed.
TEST(KafkaFailureTest, ACommitWhoseAnswerIsLostIsNotRepeated) {
  Brokers brokers(kOnlyFake);
  TestCluster cluster(1);
  const std::string topic = brokers.CreateTopic(1);
  brokers.Steer("lose-commit-answer");
  const std::string job = cluster.Submit(
      "CREATE TABLE t (n BIGINT, padding STRING) WITH (" + brokers.Options(topic) + kExact +
      ", 'format' = 'csv', 'key.format' = 'csv', 'key.fields' = 'n'); SET 'execution.checkpointing.interval' = '1 h';" +
      NumbersTable(1000, 1'000'000) + "INSERT INTO t SELECT n, REPEAT('x', 36000) FROM numbers");
  WaitUntil("the broker has gone down", [&] {
    return RunToEnd({"kcat", "-L", "-m", "1", "-b", brokers.address()}).status != 0;
  });
  cluster.KillWorker(0);
  brokers.SetDown(false);
  cluster.AddWorker();
  ASSERT_EQ(cluster.AwaitEnd(job).state(), proto::FINISHED);
  EXPECT_TRUE(brokers.Consume(topic, "%k") == Numbers(0, 1000));
}

TEST(KafkaFailureTest, ARestoreFencesTheOldWriterAndPublishesOnlyWhatItHadNot) {
  Brokers brokers(kFake);
  const std::string topic = brokers.CreateTopic(1);
  proto::Write write;
  *write.mutable_table() = TableOf("v STRING", {{"connector", "kafka"},
                                                {"topic", topic},
                                                {"format", "raw"},
                                                {"properties.bootstrap.servers", brokers.address()},
                                                {"sink.delivery-guarantee", "exactly-once"}});
  RecordingContext context({topic, 1});
  const std::unique_ptr<TableSink> old = MakeTableSink(write, context);
  Lines staged;
  for (const std::string& value : Numbers(0, 3)) {
    ColumnBuilder column(Type::String());
    column.AppendText(value);
    old->Write({.rows = 1, .columns = {column.Finish()}});
    staged.push_back(old->Stage(std::ssize(staged) + 1, 0));
  }
  old->Publish(staged[0]);
  EXPECT_EQ(brokers.Consume(topic), Numbers(0, 1));

  MakeTableSink(write, context)->Recover(staged);
  EXPECT_THROW(old->Publish(staged[1]), Error);
  MakeTableSink(write, context)->Recover(staged);
  EXPECT_EQ(brokers.Consume(topic), Numbers(0, 3));
  EXPECT_EQ(context.total("duplicates"), 0);
  // As from an older savepoint.
  MakeTableSink(write, context)->Recover({staged[0]});
  EXPECT_EQ(context.total("duplicates"), 1);
}

TEST(KafkaFailureTest, AWorkerThatWasPausedDoesNoHarm) {
  Brokers brokers(kFake);
  TestCluster cluster;
  const std::string topic = brokers.CreateTopic(2);
  const std::string job = cluster.Submit(CsvTopic(brokers.Options(topic) + kExact) + NumbersTable(4000, 1000) +
                                         "INSERT INTO t SELECT * FROM numbers");
  cluster.Await(job, "it publishes", [](const auto& status) { return Counter(status, "kafka_transactions") > 1; });
  cluster.worker(0).process->Signal(SIGSTOP);
  AwaitRestart(cluster, job);
  cluster.worker(0).process->Signal(SIGCONT);
  ASSERT_EQ(cluster.AwaitEnd(job).state(), proto::FINISHED);
  EXPECT_TRUE(Sorted(brokers.Consume(topic)) == Sorted(Numbers(0, 4000)));
}

TEST(KafkaFailureTest, AMissingMarkerIsAnErrorAndANewJobDoesNotTakeAnOldOne) {
  Brokers brokers(kOnlyFake);
  TestCluster cluster(1);
  const std::string input = brokers.CreateTopic(1);
  const std::string output = brokers.CreateTopic(1);
  const auto submit = [&](const std::string& setting, const std::string& option) {
    return cluster.Submit(CsvTopic(brokers.Options(output) + kExact + option) + setting + InputTable(brokers, input) +
                          "SET 'execution.checkpointing.interval' = '1 h'; INSERT INTO t SELECT * FROM input");
  };
  const auto stop_after = [&](const std::string& job, int rows) {
    cluster.Await(job, "all is read", [&](const auto& status) { return Counter(status, "records_out") >= rows; });
    proto::SavepointRequest stop;
    stop.set_job(job);
    stop.set_stop(true);
    const std::string location = cluster.api().Savepoint(stop).location();
    cluster.AwaitEnd(job);
    return "SET 'execution.state-recovery.path' = '" + location + "';";
  };
  brokers.Produce(input, 0, {"0"});
  stop_after(submit("", ""), 1);
  const std::string from_savepoint = stop_after(submit("", ""), 1);
  EXPECT_EQ(brokers.Consume(output), (Lines{"0", "0"}));

  brokers.Steer("expire-offsets");
  const proto::JobStatus failed = cluster.AwaitEnd(submit(from_savepoint, ""));
  ASSERT_EQ(failed.state(), proto::FAILED);
  EXPECT_THAT(failed.failures(0).message(), HasSubstr("Set 'sink.missing-marker'"));
  brokers.Produce(input, 0, {"1"});
  stop_after(submit(from_savepoint, ", 'sink.missing-marker' = 'skip'"), 1);
  EXPECT_EQ(brokers.Consume(output), (Lines{"0", "0", "1"}));
}

TEST(KafkaFailureTest, AnUpsertTopicEndsRightAcrossAKillAndAnOutage) {
  Brokers brokers(kFake);
  TestCluster cluster;
  const std::string table = "CREATE TABLE t (k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH (" +
                            brokers.Options(brokers.CreateTopic(3), "upsert-kafka") + kExact +
                            ", 'key.format' = 'csv', 'value.format' = 'json', 'scan.bounded.mode' = 'latest-offset');";
  const std::string job = cluster.Submit(kFastCheckpoints + table + NumbersTable(3000, 1000) +
                                         "INSERT INTO t SELECT n % 3, COUNT(*) FROM numbers GROUP BY n % 3");
  cluster.Await(job, "it publishes", [](const auto& status) { return Counter(status, "kafka_transactions") > 1; });
  brokers.SetDown(true);
  cluster.KillWorker(1);
  cluster.Await(job, "it fails", [](const auto& status) { return status.restarts() > 0; });
  brokers.SetDown(false);
  ASSERT_EQ(cluster.AwaitEnd(job).state(), proto::FINISHED);
  EXPECT_EQ(SqlSession().Run(table + "SELECT * FROM t").Lines(), (Lines{"0|1000", "1|1000", "2|1000"}));
}

}  // namespace
}  // namespace millrace::testing
