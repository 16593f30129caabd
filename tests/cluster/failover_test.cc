#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "jobmanager/job/status_text.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kFiles = 4;
constexpr int kRowsInFile = 30'000;

// A windowed aggregate from files to files.
class WindowJob {
 public:
  explicit WindowJob(std::string folder) : folder_(std::move(folder)) {
    for (int file = 0; file < kFiles; ++file) {
      std::string lines;
      for (int row = 0; row < kRowsInFile; ++row) {
        lines +=
            fmt::format("{},device-{},{}\n", 1'700'000'000'000 + row * 50LL + file, (row * 7 + file) % 101, row % 13);
      }
      WriteFile(InputFile(file), lines);
    }
  }

  std::string InputFile(int file) const { return fmt::format("{}/in/readings-{}.csv", folder_, file); }

  // `rows_per_second` of 0 is no limit.
  std::string Script(const std::string& output, int rows_per_second) const {
    return fmt::format(R"(
      SET 'execution.checkpointing.interval' = '100 ms';
      SET 'millrace.source.rows-per-second' = '{2}';
      CREATE TEMPORARY TABLE readings (millis BIGINT, device STRING, level INT, ts AS TO_TIMESTAMP_LTZ(millis, 3),
        WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('connector' = 'filesystem', 'path' = '{0}/in', 'format' = 'csv');
      CREATE TEMPORARY TABLE totals (window_end TIMESTAMP(3), device STRING, readings BIGINT, total INT)
        WITH ('connector' = 'filesystem', 'path' = '{0}/{1}', 'format' = 'csv');
      INSERT INTO totals SELECT window_end, device, COUNT(*), SUM(level)
      FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end, device)",
                       folder_, output, rows_per_second);
  }
  std::string SlowScript() const { return Script("out", kFiles * kRowsInFile / 4); }

  std::vector<std::string> Undisturbed() const {
    const Finished run = RunMillrace({"sql", "-e", Script("undisturbed", 0)}, {{"TZ", "UTC"}});
    EXPECT_EQ(run.status, 0) << run.errors;
    return LinesIn(folder_ + "/undisturbed");
  }
  std::vector<std::string> Output() const { return LinesIn(folder_ + "/out"); }

 private:
  const std::string folder_;
};

class FailoverTest : public ::testing::Test {
 protected:
  // Windows have closed and been published, so every file has been read in part.
  void AwaitFirstOutput() {
    cluster_.Await(id_, "output is published", [&](const auto& /*status*/) { return !job_.Output().empty(); });
  }
  proto::JobStatus ExpectUndisturbedOutput() {
    const proto::JobStatus status = cluster_.AwaitEnd(id_);
    EXPECT_EQ(status.state(), proto::FINISHED);
    EXPECT_GT(expected_.size(), 2000U);
    EXPECT_TRUE(job_.Output() == expected_) << job_.Output().size() << " rows, expected " << expected_.size();
    return status;
  }

  TestCluster cluster_;
  WindowJob job_{cluster_.folder()};
  const std::vector<std::string> expected_ = job_.Undisturbed();
  std::string id_ = cluster_.Submit(job_.SlowScript());
};

TEST_F(FailoverTest, SourcesResumeFromTheirOffsetsAfterAWorkerIsKilled) {
  AwaitFirstOutput();
  ASSERT_EQ(cluster_.Status(id_).slots(), 2);
  // A source that started again from the top would now fail the job.
  for (int file = 0; file < kFiles; ++file) {
    FILE* input = std::fopen(job_.InputFile(file).c_str(), "r+");
    std::fseek(input, 100, SEEK_SET);
    std::fputs("\nnot,a,reading\n", input);
    std::fclose(input);
  }
  cluster_.KillWorker(0);

  const proto::JobStatus status = ExpectUndisturbedOutput();
  EXPECT_EQ(status.restarts(), 1);
  EXPECT_GT(status.restored_checkpoint(), 0);
  EXPECT_EQ(RowsRead(status), kFiles * kRowsInFile);
}

TEST_F(FailoverTest, AKilledJobManagerComesBackWithItsJobsAndCatalog) {
  ASSERT_EQ(cluster_.Run({"sql", "-e", "CREATE VIEW answer AS SELECT 42"}).status, 0);
  AwaitFirstOutput();
  cluster_.KillJobManager();
  cluster_.StartJobManager();

  EXPECT_GT(ExpectUndisturbedOutput().restored_checkpoint(), 0);
  EXPECT_THAT(cluster_.Run({"sql", "-e", "SELECT * FROM answer"}).output, HasSubstr("42"));
  EXPECT_TRUE(std::filesystem::is_empty(cluster_.job_manager().data_dir + "/checkpoints"));
}

TEST_F(FailoverTest, GrowsOntoANewWorkerAndLeavesOneThatIsToldToStop) {
  AwaitFirstOutput();
  cluster_.AddWorker(2);
  cluster_.Await(id_, "it has grown", [](const auto& status) { return status.parallelism() == 4; });
  cluster_.worker(0).process->Signal(SIGTERM);
  EXPECT_EQ(cluster_.worker(0).process->Wait(), 0);

  const proto::JobStatus status = ExpectUndisturbedOutput();
  EXPECT_EQ(status.parallelism(), 3);
  EXPECT_EQ(status.restarts(), 0);
}

TEST_F(FailoverTest, GoesOnFromAMovedSavepointAtAnotherParallelism) {
  AwaitFirstOutput();
  const Finished stop = cluster_.Run({"stop", id_, cluster_.folder() + "/savepoints"});
  ASSERT_EQ(stop.status, 0) << stop.errors;
  ASSERT_LT(job_.Output().size(), expected_.size());
  std::filesystem::rename(stop.output.substr(0, stop.output.size() - 1), cluster_.folder() + "/moved");

  id_ = cluster_.Submit(
      fmt::format("SET 'execution.state-recovery.path' = '{}/moved'; SET 'parallelism.default' = '3'; {}",
                  cluster_.folder(), job_.SlowScript()));
  EXPECT_EQ(ExpectUndisturbedOutput().parallelism(), 3);
}

TEST(EmbeddedResumeTest, AKilledScriptGoesOnAndRepeatsNothing) {
  const TemporaryFolder folder;
  const WindowJob job(folder.path());
  const std::vector<std::string> command = {BuildPath("bin/millrace"), "sql", "--data-dir",
                                            folder.path() + "/data",   "-e",  job.SlowScript()};
  {
    const Process killed(command, {{"TZ", "UTC"}});
    WaitUntil("output is published", [&] { return !job.Output().empty(); });
  }
  EXPECT_EQ(RunToEnd(command, {{"TZ", "UTC"}}).status, 0);
  EXPECT_THAT(RunToEnd(command, {{"TZ", "UTC"}}).errors, HasSubstr("has finished before"));
  EXPECT_TRUE(job.Output() == job.Undisturbed());
}

}  // namespace
}  // namespace millrace::testing
