// Whatever one user submits, the daemons and the other users' jobs go on.
#include <gmock/gmock.h>

#include "tests/limits/scripts.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

class Neighbours : public ::testing::Test {
 protected:
  void SetUp() override {
    cluster_.WrapDaemons(UnderCaps());
    for (int worker = 0; worker < 2; ++worker) cluster_.AddWorker(2, {"--memory", "64m"});
    neighbour_ = cluster_.Submit(R"(
        SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '200 ms';
        CREATE TABLE ticks (x INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
        CREATE TABLE counts (x INT, n BIGINT) WITH ('connector' = 'blackhole');
        INSERT INTO counts SELECT x, COUNT(*) FROM ticks GROUP BY x)");
    cluster_.AwaitCheckpoint(neighbour_);
  }

  void TearDown() override { EXPECT_EQ(cluster_.AwaitCheckpoint(neighbour_).failures_size(), 0); }

  Finished Run(const std::string& script) {
    return cluster_.Run({"sql", "--output", "csv", "-e", kNumbers + ("SET 'parallelism.default' = '2';" + script)});
  }

  TestCluster cluster_{0};
  std::string neighbour_;
};

TEST_F(Neighbours, AFileNameThatIsNotUtf8) {
  WriteFile(cluster_.folder() + "/caf\xe9.csv", "7\n");
  const Finished run = Run("CREATE TABLE f (x INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '" +
                           cluster_.folder() + "'); SELECT x FROM f");
  EXPECT_THAT(run.output, EndsWith("7\n")) << run.errors;
}

TEST_F(Neighbours, DurationsThatMeanNever) {
  std::string settings;
  for (const char* key : {"execution.checkpointing.interval", "execution.checkpointing.timeout", "table.exec.state.ttl",
                          "table.exec.source.idle-timeout", "restart-strategy.fixed-delay.delay"}) {
    settings += "SET '" + std::string(key) + "' = '9223372036854775807 ms';";
  }
  const Finished run = Run(settings + "SELECT DISTINCT x * 0 + 7 FROM t");
  EXPECT_THAT(run.output, EndsWith("7\n")) << run.errors;
}

// The 1,000 rows of one batch share a string. Written out, they are more than a message can hold.
TEST_F(Neighbours, ABatchOfMoreThanAGibibyte) {
  if (IsSanitized()) GTEST_SKIP() << "it takes minutes there";
  const Finished run = RunToEnd({"sh", "-c", R"("$0" sql --cluster "$1" --output csv -e "$2" | wc -c)",
                                 BuildPath("bin/millrace"), cluster_.address(),
                                 std::string(kNumbers) + "SET 'parallelism.default' = '1';"
                                                         "SELECT REPEAT('x', 1100000) AS a FROM t"},
                                {{"MILLRACE_TOKEN", cluster_.token()}});
  EXPECT_EQ(run.output, std::to_string(2 + int64_t{1000} * 1'100'001) + '\n') << run.errors;
}

TEST_F(Neighbours, AJobThatWouldTakeAllMemory) {
  if (IsSanitized()) GTEST_SKIP() << "the sanitizers have their own allocator";
  EXPECT_THAT(Run("SELECT CHAR_LENGTH(REPEAT(s, 10000000)) FROM t").errors, HasSubstr("needs more memory"));
}

TEST(Daemons, TheDeepestStatementUnderASmallStackLimit) {
  if (IsSanitized()) GTEST_SKIP() << "the sanitizers need a larger stack";
  TestCluster cluster(0);
  cluster.WrapDaemons({"prlimit", "--stack=2097152"});
  cluster.KillJobManager();
  cluster.StartJobManager();
  EXPECT_THAT(cluster.Run({"sql", "-e", kNumbers + ("SELECT 1 FROM " + Each("t a#", 2000))}).errors,
              HasSubstr("more than 1000 operations"));
}

TEST_F(Neighbours, AJobThatWouldTakeAllThreads) {
  EXPECT_THAT(Run("SET 'parallelism.default' = '256';" +
                  Each("SELECT MAX(x + #) FROM t WHERE x > # GROUP BY s", 200, " UNION ALL "))
                  .errors,
              HasSubstr("more than 8192 tasks"));
}

}  // namespace
}  // namespace millrace::testing
