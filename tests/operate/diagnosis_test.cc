#include <fmt/core.h>
#include <gmock/gmock.h>

#include "jobmanager/job/status_text.h"
#include "tests/support/cluster.h"

namespace millrace::testing {
namespace {

using proto::Finding;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kTables = R"(
  CREATE TEMPORARY TABLE ticks (n INT, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'datagen', 'rows-per-second' = '100', 'fields.n.min' = '1', 'fields.n.max' = '9');
  CREATE TEMPORARY TABLE void (n BIGINT) WITH ('connector' = 'blackhole');)";

std::string CountsOf(const std::string& table, const std::string& window) {
  return fmt::format(
      "INSERT INTO void SELECT COUNT(*) FROM TUMBLE(TABLE {}, DESCRIPTOR(ts), INTERVAL {}) GROUP BY "
      "window_start, window_end",
      table, window);
}

class DiagnosisTest : public ::testing::Test {
 protected:
  std::string Submit(const std::string& sql, int parallelism = 1) {
    return cluster_.Submit(fmt::format("SET 'parallelism.default' = '{}'; {} {}", parallelism, kTables, sql));
  }

  Finding AwaitFinding(const std::string& job, Finding::Kind kind, const std::string& part) {
    Finding found;
    std::string last;
    try {
      WaitUntil("a finding says " + part, [&] {
        const proto::JobStatus status = cluster_.Status(job);
        last = status.DebugString();
        for (const Finding& finding : status.diagnosis()) {
          if (finding.kind() == kind && Sentence(finding).find(part) != std::string::npos) found = finding;
        }
        return !found.text().empty();
      });
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(error.what() + ('\n' + last));
    }
    return found;
  }

  TestCluster cluster_{1, 8};
};

TEST_F(DiagnosisTest, NamesTheSilentSplitAndAnOptionThatReleasesIt) {
  const auto script = [] {
    return fmt::format(R"(
      CREATE TEMPORARY TABLE quiet (n INT, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts) WITH (
        'connector' = 'socket', 'mode' = 'listen', 'hostname' = '127.0.0.1', 'port' = '{}', 'format' = 'json');
      CREATE TEMPORARY VIEW two AS SELECT * FROM ticks UNION ALL SELECT * FROM quiet; {})",
                       FreePort(), CountsOf("two", "'1' SECOND"));
  };
  const std::string held = Submit(script(), 2);
  const std::string released = Submit("SET 'table.exec.source.idle-timeout' = '1 s';" + script(), 2);

  const Finding finding = AwaitFinding(held, Finding::WATERMARK_HELD, "of table quiet");
  EXPECT_THAT(finding.advice(), HasSubstr("SET 'table.exec.source.idle-timeout'"));
  EXPECT_EQ(cluster_.Status(held).nodes(finding.node()).table(), "quiet");
  AwaitFinding(held, Finding::NO_OUTPUT, "it waits for the watermark");
  EXPECT_EQ(RowsWritten(cluster_.Status(held)), 0);
  WaitUntil("it is shown as a problem, and alerts see it", [&] {
    return cluster_.Run({"status", held}).output.find("Problem      split '") != std::string::npos &&
           HttpGet(cluster_.job_manager().http_port, "/metrics").find(R"(kind="watermark_held"} 1)") !=
               std::string::npos;
  });

  cluster_.Await(released, "windows close", [](const auto& status) { return RowsWritten(status) >= 3; });
  EXPECT_THAT(cluster_.Run({"status", released}).output, Not(HasSubstr("idle-timeout")));
}

TEST_F(DiagnosisTest, NamesTheOperatorAtWhichRowsStop) {
  WriteFile(cluster_.folder() + "/empty/.keep", "");
  const std::string filtered = Submit("INSERT INTO void SELECT n FROM ticks WHERE n > 9");
  const std::string windowed = Submit(CountsOf("ticks", "'10000' DAY(5)"));
  const std::string unmatched = Submit("INSERT INTO void SELECT a.n FROM ticks a JOIN ticks b ON a.n = b.n + 10");
  const std::string starved = Submit(fmt::format(R"(
    CREATE TEMPORARY TABLE files (n INT) WITH (
      'connector' = 'filesystem', 'path' = '{}/empty', 'format' = 'csv', 'source.monitor-interval' = '1 s');
    INSERT INTO void SELECT ticks.n FROM ticks JOIN files ON ticks.n = files.n)",
                                                 cluster_.folder()));
  const std::string well = Submit("INSERT INTO void SELECT n FROM ticks");

  AwaitFinding(filtered, Finding::NO_OUTPUT, "none has passed its condition");
  AwaitFinding(windowed, Finding::NO_OUTPUT, "only newer rows from split '0' of table ticks");
  AwaitFinding(unmatched, Finding::NO_OUTPUT, "none has found a match");
  AwaitFinding(starved, Finding::NO_OUTPUT, "it has had nothing from table files");
  AwaitFinding(starved, Finding::NO_INPUT, "has found nothing to read yet");
  cluster_.Await(well, "a job whose rows flow has no finding", [](const proto::JobStatus& status) {
    return status.completed_checkpoints() > 0 && status.diagnosis().empty();
  });
}

TEST_F(DiagnosisTest, CountsRowsThatWaitForACheckpointOrAreLeftOut) {
  WriteFile(cluster_.folder() + "/in/1.json", R"({"n": 1, "ts": "2026-01-01 00:00:00"}
{"n": 2, "ts": "2999-01-01 00:00:00"}
{"n": 3, "ts": "2026-01-01 00:00:01"}
garbage
{"n": 4, "ts": "2026-01-01 00:00:02"}
)");
  const std::string files = fmt::format(R"(
    SET 'execution.checkpointing.interval' = '1 h';
    CREATE TEMPORARY TABLE files (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'filesystem',
      'path' = '{0}/in', 'format' = 'json', 'source.monitor-interval' = '1 s', 'json.ignore-parse-errors' = 'true');
    CREATE TEMPORARY TABLE copy (n INT) WITH ('connector' = 'filesystem', 'path' = '{0}/out', 'format' = 'csv');)",
                                        cluster_.folder());
  const std::string copying = Submit(files + "INSERT INTO copy SELECT n FROM files");
  const std::string counting = Submit(files + CountsOf("files", "'1' MINUTE"));

  EXPECT_THAT(AwaitFinding(copying, Finding::AWAITS_CHECKPOINT, "holds 4 rows for the next checkpoint").advice(),
              HasSubstr("'execution.checkpointing.interval' is 1 h"));
  EXPECT_EQ(LinesIn(cluster_.folder() + "/out").size(), 0);
  ASSERT_EQ(cluster_.Run({"savepoint", copying}).status, 0);
  WaitUntil("the rows are published", [&] { return LinesIn(cluster_.folder() + "/out").size() == 4; });
  EXPECT_THAT(cluster_.Run({"status", copying}).output, Not(HasSubstr("holds")));

  AwaitFinding(counting, Finding::ROWS_LEFT_OUT, "records skipped by 'ignore-parse-errors': 1");
  AwaitFinding(counting, Finding::ROWS_LEFT_OUT,
               "late: 2; a row of table files (node 0) has moved the watermark into the future, to 2999-01-01");
}

TEST_F(DiagnosisTest, FindsTheSlowOperatorInsideAChain) {
  const std::string job = Submit(R"(
    CREATE TEMPORARY TABLE flood (s STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000');
    INSERT INTO void SELECT CHAR_LENGTH(SHA512(REPEAT(s, 100))) FROM flood)");
  EXPECT_TRUE(AwaitFinding(job, Finding::BOTTLENECK, "Calc (node 1) is the bottleneck").is_problem());
}

TEST_F(DiagnosisTest, ShowsTheLastFailureAndTheMissingWorker) {
  const std::string job = Submit("INSERT INTO void SELECT n FROM ticks");
  cluster_.Await(job, "it runs", [](const auto& status) { return status.state() == proto::RUNNING; });
  cluster_.KillWorker(0);
  AwaitFinding(job, Finding::NO_SLOT, "the cluster has no worker");
  EXPECT_THAT(cluster_.Run({"status", job}).output, AllOf(HasSubstr("is lost"), HasSubstr("start a TaskManager")));
  EXPECT_THAT(cluster_.Run({"status", job, "--json"}).output, HasSubstr(R"("kind": "NO_SLOT")"));
}

}  // namespace
}  // namespace millrace::testing
