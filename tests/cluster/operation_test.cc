#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string EndlessJob(const std::string& name) {
  return fmt::format(R"(
    SET 'pipeline.name' = '{}';
    SET 'execution.checkpointing.interval' = '100 ms';
    CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000');
    CREATE TABLE void (n INT, c BIGINT) WITH ('connector' = 'blackhole');
    INSERT INTO void SELECT MOD(n, 10), COUNT(*) FROM ticks GROUP BY MOD(n, 10))",
                     name);
}

// The value of an instant query, or 0.
double AskPrometheus(int port, const std::string& query) {
  const std::string answer = HttpGet(port, "/api/v1/query?query=" + query);
  const size_t value = answer.find("\"value\":[");
  return value == std::string::npos ? 0 : std::stod(answer.substr(answer.find(",\"", value) + 2));
}

TEST(OperationTest, PrometheusScrapesBothDaemons) {
  TestCluster cluster;
  const std::string job = cluster.Submit(EndlessJob("a \"quoted\"\nname"));
  WriteFile(cluster.folder() + "/prometheus.yml",
            fmt::format("scrape_configs: [{{job_name: millrace, scrape_interval: 200ms, static_configs: "
                        "[{{targets: ['127.0.0.1:{}', '127.0.0.1:{}', '127.0.0.1:{}']}}]}}]",
                        cluster.job_manager().http_port, cluster.worker(0).http_port, cluster.worker(1).http_port));
  const int port = FreePort();
  const Process prometheus({"prometheus", "--config.file=" + cluster.folder() + "/prometheus.yml",
                            "--storage.tsdb.path=" + cluster.folder() + "/tsdb",
                            fmt::format("--web.listen-address=127.0.0.1:{}", port)});

  WaitUntil("all three are scraped", [&] { return AskPrometheus(port, "sum(up)") == 3; });
  WaitUntil("both workers report rows",
            [&] { return AskPrometheus(port, "count(sum(millrace_records_in_total)by(instance)>0)") == 2; });
  WaitUntil("checkpoints are reported",
            [&] { return AskPrometheus(port, "millrace_checkpoints_completed_total") >= 2; });
  EXPECT_LE(AskPrometheus(port, "millrace_checkpoints_completed_total"), cluster.Status(job).completed_checkpoints());

  for (const int daemon : {cluster.job_manager().http_port, cluster.worker(0).http_port}) {
    const Finished check = RunToEnd({"promtool", "check", "metrics"}, {}, HttpGet(daemon, "/metrics"));
    EXPECT_EQ(check.status, 0) << check.errors;
    EXPECT_EQ(HttpGet(daemon, "/readyz"), "ready\n");
  }
  ASSERT_EQ(cluster.Run({"cancel", job}).status, 0);
  EXPECT_THAT(HttpGet(cluster.job_manager().http_port, "/metrics") + HttpGet(cluster.worker(0).http_port, "/metrics"),
              Not(HasSubstr(job)));
}

TEST(OperationTest, JobsAreListedMakeRoomAndAreCancelledByName) {
  TestCluster cluster;
  const std::string first = cluster.Submit(EndlessJob("first"));
  EXPECT_EQ(cluster.AwaitCheckpoint(first).parallelism(), 2);
  const std::string second = cluster.Submit(EndlessJob("second"));
  cluster.AwaitCheckpoint(second);
  EXPECT_EQ(cluster.AwaitCheckpoint(first).parallelism(), 1);

  EXPECT_THAT(cluster.Run({"list"}).output, AllOf(HasSubstr(first), HasSubstr("second"), HasSubstr("RUNNING")));
  EXPECT_THAT(cluster.Run({"status", "first"}).output, AllOf(HasSubstr("RUNNING"), HasSubstr("completed")));
  EXPECT_THAT(cluster.Run({"status", "frist"}).errors, HasSubstr("Did you mean 'first'?"));
  EXPECT_THAT(cluster.Run({"cancel", "second"}).errors,
              AllOf(HasSubstr("CANCELED"), HasSubstr("its last checkpoint is in")));
  EXPECT_EQ(cluster.Run({"rescale", "first", "5"}).status, 0);
  const auto status =
      cluster.Await(first, "it is rescaled", [](const auto& s) { return s.parallelism() == 5 && s.slots() == 2; });
  EXPECT_EQ(status.restarts(), 0);
}

TEST(OperationTest, AQueryGivesItsRowsOrItsFailure) {
  TestCluster cluster;
  const std::string numbers =
      "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', "
      "'fields.n.start' = '1', 'fields.n.end' = '300000', 'rows-per-second' = '1000000000');";
  EXPECT_EQ(
      cluster
          .Run({"sql", "--output", "csv", "-e",
                numbers +
                    "SELECT COUNT(*) AS c, SUM(m) AS s FROM (SELECT MAX(n) AS m FROM numbers GROUP BY MOD(n, 100000))"})
          .output,
      "c,s\n100000,25000050000\n");
  const Finished failed = cluster.Run({"sql", "-e", "SELECT CAST('x' || CAST(n AS STRING) AS INT) FROM numbers"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.errors, HasSubstr("the job failed"));
}

TEST(OperationTest, SqlCannotReadADaemonsFolderOrEnvironment) {
  TestCluster cluster(1);
  for (const std::string& path : {cluster.job_manager().data_dir + "/records", std::string("/proc/self/environ")}) {
    const Finished run = cluster.Run(
        {"sql", "-e",
         "CREATE TEMPORARY TABLE t (line STRING) WITH ('connector' = 'filesystem', 'format' = 'raw', 'path' = '" +
             path + "'); SELECT * FROM t"});
    EXPECT_THAT(run.errors, HasSubstr("closed to SQL"));
  }
}

TEST(OperationTest, ASecondJobManagerOnTheFolderIsRefused) {
  TestCluster cluster(0);
  const Finished second =
      RunMillrace({"jobmanager", "--data-dir", cluster.job_manager().data_dir, "--rpc-port", "0", "--http-port", "0"},
                  {{"MILLRACE_TOKEN", cluster.token()}});
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.errors, HasSubstr("in use by another"));
}

TEST(OperationTest, DaemonsTakeAConfigFileAndShareAPrivateTokenFile) {
  const TemporaryFolder folder;
  const int port = FreePort();
  const Process::Environment environment = {
      {"XDG_STATE_HOME", folder.path()}, {"MILLRACE_TOKEN", ""}, {"MILLRACE_RPC_PORT", std::to_string(port)}};
  WriteFile(folder.path() + "/config.yaml", "data-dir: " + folder.path() + "/data\nhttp-port: 0\nrpc-port: 1\n");
  const Process job_manager({BuildPath("bin/millrace"), "jobmanager", "--config", folder.path() + "/config.yaml"},
                            environment);
  const std::vector<std::string> list = {"list", "--cluster", fmt::format("127.0.0.1:{}", port)};
  WaitUntil("it answers", [&] { return RunMillrace(list, environment).status == 0; });
  EXPECT_EQ(RunToEnd({"stat", "-c", "%a", folder.path() + "/millrace/token"}).output, "600\n");
  EXPECT_THAT(RunMillrace(list, {{"MILLRACE_TOKEN", "another"}}).errors, HasSubstr("has another token"));

  WriteFile(folder.path() + "/typo.yaml", "data-dri: x\n");
  const Finished typo = RunMillrace({"jobmanager", "--config", folder.path() + "/typo.yaml"});
  EXPECT_EQ(typo.status, 2);
  EXPECT_THAT(typo.errors, HasSubstr("Did you mean 'data-dir'?"));
}

}  // namespace
}  // namespace millrace::testing
