#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "common/base/text.h"
#include "tests/connectors/loopback.h"
#include "tests/connectors/plugin_kit.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

std::vector<std::string> Sorted(std::vector<std::string> lines) {
  std::ranges::sort(lines);
  return lines;
}

int64_t RowsRead(const proto::JobStatus& status) {
  const auto& counters = status.nodes(0).metrics().counters();
  return counters.contains("records_out") ? counters.at("records_out") : 0;
}

// Ends an open statement set with a part that keeps the job running, and that any parallelism suits.
std::string WithEndlessPart(const std::string& script) {
  return "CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');"
         "CREATE TABLE void (n INT) WITH ('connector' = 'blackhole');" +
         script + "INSERT INTO void SELECT * FROM ticks; END";
}

// Every example is in one job, which the workers get from the JobManager alone.
TEST(ConnectorClusterTest, TheExamplesSurviveAKillAndARescale) {
  constexpr int kCounted = 100'000;
  constexpr int kSquared = 3'000;
  TestCluster cluster;
  std::vector<std::string> plugins;
  for (const char* name : {"counter.so", "squares.py", "lookup.so", "sink.so", "functions.so", "aes_gcm.so"})
    plugins.push_back(ExamplePlugin(name));
  const std::string sealed =
      fmt::format("'format' = 'aes-gcm', 'aes-gcm.format' = 'json', 'aes-gcm.key' = '{}='", std::string(43, 'A'));
  const std::string job = cluster.Submit(WithEndlessPart(fmt::format(R"(
    SET 'execution.checkpointing.interval' = '50 ms';
    CREATE TABLE counted (id BIGINT, label STRING) WITH ('connector' = 'counter', 'rows' = '{1}', 'pause' = '250 ms');
    CREATE TABLE squared (id BIGINT, square BIGINT, now AS PROCTIME())
      WITH ('connector' = 'squares', 'rows' = '{2}', 'pause' = '2 ms');
    CREATE TABLE factors (number BIGINT, factor BIGINT) WITH ('connector' = 'prime-factors');
    CREATE TABLE outbox (id BIGINT, label STRING) WITH ('connector' = 'outbox', 'folder' = '{0}/plain', 'format' = 'csv');
    CREATE TABLE vault (r ROW<id BIGINT, masked STRING>) WITH ('connector' = 'filesystem', 'path' = '{0}/sealed', {3});
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO outbox SELECT * FROM counted;
      INSERT INTO vault SELECT ROW(id, mask(CAST(square AS STRING), 1))
        FROM squared JOIN factors FOR SYSTEM_TIME AS OF now ON number = 7 * 11 + 0 * id WHERE factor = 7;
    )",
                                                                     cluster.folder(), kCounted, kSquared, sealed)),
                                         plugins);

  cluster.Await(job, "rows are read", [](const auto& status) { return RowsRead(status) > 0; });
  cluster.AwaitCheckpoint(job);
  cluster.KillWorker(0);
  cluster.AddWorker(2);
  cluster.Await(job, "it has restarted", [](const auto& status) { return status.restarts() > 0; });
  cluster.AwaitCheckpoint(job);
  ASSERT_EQ(cluster.Run({"rescale", job, "3"}).status, 0);
  cluster.Await(job, "it is rescaled", [](const auto& status) { return status.parallelism() == 3; });
  WaitUntil("all is written", [&] {
    cluster.AwaitCheckpoint(job);
    return LinesIn(cluster.folder() + "/sealed").size() >= kSquared &&
           LinesIn(cluster.folder() + "/plain").size() >= kCounted;
  });
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);

  std::vector<std::string> counted;
  for (int id = 0; id < kCounted; ++id) counted.push_back(fmt::format("{},{}", id, id % 2 == 0 ? "even" : "odd"));
  EXPECT_TRUE(LinesIn(cluster.folder() + "/plain") == Sorted(counted));
  const Finished read = RunMillrace({"sql", "-j", plugins.back(), "--output", "csv", "-e",
                                     fmt::format(R"(
    SET 'execution.runtime-mode' = 'batch';
    CREATE TABLE v (r ROW<id BIGINT, masked STRING>) WITH ('connector' = 'filesystem', 'path' = '{}/sealed', {});
    SELECT COUNT(*), COUNT(DISTINCT v.r.id), MAX(v.r.masked) FILTER (WHERE v.r.id = 12) FROM v)",
                                                 cluster.folder(), sealed)});
  EXPECT_THAT(read.output, HasSubstr(fmt::format("\n{0},{0},**4\n", kSquared))) << read.errors;
}

std::string StatusOf(TestCluster& cluster, const std::string& job) { return cluster.Run({"status", job}).output; }

TEST(ConnectorClusterTest, AListenerKeepsWhatItGetsAcrossARescaleAndAKill) {
  TestCluster cluster;
  const int port = FreePort();
  // No checkpoint comes by itself, so whatever survives the kill has come from the journal.
  const std::string job = cluster.Submit(WithEndlessPart(fmt::format(R"(
    SET 'execution.checkpointing.interval' = '1 h';
    CREATE TABLE datagrams (data STRING) WITH ('connector' = 'udp-log', 'host' = '127.0.0.1', 'port' = '{}');
    CREATE TABLE lines (data STRING) WITH ('connector' = 'filesystem', 'path' = '{}/out', 'format' = 'raw');
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO lines SELECT * FROM datagrams;
    )",
                                                                     port, cluster.folder())));
  const auto listens_in = [&](size_t worker) {
    return StatusOf(cluster, job)
               .find(fmt::format("127.0.0.1:{}, in process {} ", port, cluster.worker(worker).process->id())) !=
           std::string::npos;
  };
  WaitUntil("a worker listens", [&] { return listens_in(0) || listens_in(1); });
  const size_t listener = listens_in(0) ? 0 : 1;

  std::vector<std::string> sent;
  const Descriptor socket = ConnectTo(port, SOCK_DGRAM);
  const auto send = [&] { socket.WriteAll(sent.emplace_back(fmt::format("datagram number {}", sent.size())), "udp"); };
  const auto await_all = [&] {
    cluster.Await(job, "all is read", [&](const auto& status) { return RowsRead(status) >= std::ssize(sent); });
  };
  Process rescale({BuildPath("bin/millrace"), "rescale", job, "3", "--cluster", cluster.address()},
                  {{"MILLRACE_TOKEN", cluster.token()}});
  WaitUntil("it runs rescaled", [&] {
    send();
    const proto::JobStatus status = cluster.Status(job);
    return status.parallelism() == 3 && status.state() == proto::RUNNING;
  });
  for (int i = 0; i < 100; ++i) send();
  await_all();
  EXPECT_TRUE(listens_in(listener));

  cluster.KillWorker(listener);
  WaitUntil("the other worker listens", [&] { return listens_in(1 - listener); });
  send();
  await_all();
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  EXPECT_EQ(LinesIn(cluster.folder() + "/out"), Sorted(sent));
}

TEST(ConnectorClusterTest, AStopReadsAllThatAListenerHasTakenAndTheNextJobGoesOn) {
  TestCluster cluster(1);
  const int port = FreePort();
  const auto submit = [&](const std::string& setting) {
    const std::string job = cluster.Submit(fmt::format(R"({}
      CREATE TABLE received (line STRING) WITH ('connector' = 'socket', 'mode' = 'listen', 'host' = '127.0.0.1', 'port' = '{}');
      CREATE TABLE lines (line STRING) WITH ('connector' = 'filesystem', 'path' = '{}/out', 'format' = 'raw');
      INSERT INTO lines SELECT * FROM received)",
                                                       setting, port, cluster.folder()));
    WaitUntil("it listens", [&] {
      return StatusOf(cluster, job).find("listening on 127.0.0.1:" + std::to_string(port) + ", in") !=
             std::string::npos;
    });
    return job;
  };
  std::vector<std::string> sent;
  std::string setting;
  for (const char* line : {"first", "second"}) {
    const std::string job = submit(setting);
    // The listener closes the connection once it has taken the line.
    const Descriptor connection = ConnectTo(port, SOCK_STREAM);
    connection.WriteAll(sent.emplace_back(line), "tcp");
    shutdown(connection.get(), SHUT_WR);
    char nothing = 0;
    ASSERT_EQ(read(connection.get(), &nothing, 1), 0);
    proto::SavepointRequest stop;
    stop.set_job(job);
    stop.set_stop(true);
    setting = "SET 'execution.state-recovery.path' = '" + cluster.api().Savepoint(stop).location() + "';";
    EXPECT_EQ(LinesIn(cluster.folder() + "/out"), sent);
  }
}

TEST(ConnectorClusterTest, TheExampleScriptsRunEmbeddedAndOnACluster) {
  TestCluster cluster(2, 2);
  const int port = FreePort();
  const std::pair<std::string, std::string> examples[] = {
      {"mock-source", "user_0"}, {"custom", "addCart"}, {"udp-log", "hello"}};
  for (const auto& example : examples) {
    const std::string name = example.first;
    const std::string expected = example.second;
    // The one change is a port that is known to be free.
    std::string script = ReadFile(SourcePath("examples/sql/" + name + ".sql"));
    if (const size_t at = script.find("'9527'"); at != std::string::npos)
      script.replace(at + 1, 4, std::to_string(port));
    for (const bool embedded : {true, false}) {
      Process client({BuildPath("bin/millrace"), "sql", "--output", "csv", "-e", script},
                     {{"MILLRACE_CLUSTER", embedded ? "" : cluster.address()}, {"MILLRACE_TOKEN", cluster.token()}});
      WaitUntil(name + " gives rows", [&] {
        if (name == "udp-log") ConnectTo(port, SOCK_DGRAM).WriteAll("hello", "udp");
        return !client.is_running() || client.output().find(expected) != std::string::npos;
      });
      EXPECT_TRUE(client.is_running()) << client.errors();
      client.Signal(SIGINT);
      client.Wait();
    }
  }
}

}  // namespace
}  // namespace millrace::testing
