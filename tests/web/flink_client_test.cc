// Flink's own command-line client, against Millrace.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/conda.h"
#include "tests/web/http_client.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

constexpr char kTables[] = R"(
  CREATE TEMPORARY TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100', 'fields.n.min' = '0', 'fields.n.max' = '9');
  CREATE TEMPORARY TABLE nowhere (n INT, seen BIGINT) WITH ('connector' = 'blackhole');)";

TEST(FlinkClientTest, ListsSavepointsStopsAndCancels) {
  const std::string programs = CondaPrograms("apache-flink=2.1.0");
  if (programs.empty()) GTEST_SKIP() << "there is no micromamba to install Flink";
  TestCluster cluster(1, 2);
  const auto flink_as = [&](const std::string& token, const std::string& action,
                            const std::vector<std::string>& arguments) {
    std::vector<std::string> command = {
        "sh",
        "-c",
        R"(for home in "$0"/../lib/python3.*/site-packages/pyflink; do exec "$home/bin/flink" "$@"; done)",
        programs,
        action,
        "-m",
        "127.0.0.1:" + std::to_string(cluster.job_manager().http_port)};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return RunToEnd(command, {{"FLINK_REST_CLIENT_HEADERS", "Authorization:Bearer " + token},
                              {"FLINK_LOG_DIR", cluster.folder()},
                              {"JVM_ARGS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}});
  };
  const auto flink = [&](const std::string& action, const std::vector<std::string>& arguments) {
    return flink_as(cluster.token(), action, arguments);
  };
  const auto submit = [&](const std::string& settings) {
    std::string job =
        cluster.Submit(settings + kTables + "INSERT INTO nowhere SELECT n, COUNT(*) FROM numbers GROUP BY n");
    cluster.Await(job, "the job runs", [](const proto::JobStatus& status) { return status.state() == proto::RUNNING; });
    return job;
  };
  const auto path_in = [](const Finished& run) {
    const std::string mark = "Savepoint completed. Path: ";
    if (run.status != 0 || run.output.find(mark) == std::string::npos)
      throw std::runtime_error(run.output + run.errors);
    const size_t start = run.output.find(mark) + mark.size();
    return run.output.substr(start, run.output.find('\n', start) - start);
  };

  const std::string first = submit("SET 'pipeline.name' = 'counts';");
  EXPECT_THAT(flink("list", {}).output, HasSubstr(first + " : counts (RUNNING)"));
  const Finished stranger = flink_as("another", "list", {});
  EXPECT_EQ(stranger.status, 1);
  EXPECT_THAT(stranger.errors, HasSubstr("does not carry the cluster's token"));

  EXPECT_TRUE(std::filesystem::exists(path_in(flink("savepoint", {first, cluster.folder()})) + "/_metadata"));
  const Finished refused = flink("savepoint", {first, cluster.job_manager().data_dir});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("is closed to SQL"));
  EXPECT_EQ(cluster.Status(first).state(), proto::RUNNING);

  const std::string stopped_at = path_in(flink("stop", {"-p", cluster.folder(), first}));
  EXPECT_EQ(cluster.Status(first).state(), proto::FINISHED);

  const std::string second = submit("SET 'execution.savepoint.path' = '" + stopped_at + "';");
  EXPECT_GT(cluster.Status(second).restored_checkpoint(), 0);
  EXPECT_THAT(flink("cancel", {second}).output, HasSubstr("Cancelled job " + second));
  EXPECT_EQ(cluster.Status(second).state(), proto::CANCELED);
  EXPECT_THAT(flink("list", {"-a"}).output, HasSubstr(first + " : counts (FINISHED)"));
}

}  // namespace
}  // namespace millrace::testing
