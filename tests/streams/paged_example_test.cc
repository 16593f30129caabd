#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/streams/job_watch.h"
#include "tests/streams/stream_support.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

class PagedExampleTest : public ::testing::Test {
 protected:
  static std::string Path(const std::string& name) { return SourcePath("examples/paged-service/" + name); }
  void Serve(int tickets) {
    service_.emplace(Lines{Path("service.py"), port_, std::to_string(tickets)});
    WaitUntil("the service is ready", [&] { return !service_->output().empty(); });
  }

  const std::string port_ = std::to_string(FreePort());
  std::optional<Process> service_;
};

TEST_F(PagedExampleTest, TheScriptRunsAsItsCommentSays) {
  Serve(1000);
  std::string script = ReadFile(Path("job.sql"));
  script.replace(script.find("8642"), 4, port_);
  const auto run = [&](const std::string& token) {
    return RunMillrace({"sql", "-j", Path("tickets.py"), "--output", "csv", "-e", script},
                       {{"MILLRACE_SECRET_HELP_DESK", token}, {"TZ", "UTC"}});
  };
  EXPECT_THAT(run("demo").output, HasSubstr("\nshipping,500,2023-11-15 14:51:20"));
  EXPECT_THAT(run("wrong").errors, HasSubstr("the service answers 401"));
}

TEST_F(PagedExampleTest, IsExactAcrossKillsOfTheWorkerAndTheService) {
  Serve(150);
  TestCluster cluster(1);
  const std::string job = cluster.Submit(
      fmt::format("{} {} CREATE TABLE t (id BIGINT) WITH ('connector' = 'tickets', 'url' = 'http://127.0.0.1:{}', "
                  "'token' = 'demo', 'poll-interval' = '50 ms', 'once' = 'false'); INSERT INTO files SELECT * FROM t",
                  kFastCheckpoints, FilesTable(cluster.folder()), port_),
      {Path("tickets.py")});
  AwaitLines(cluster.folder(), 150);
  Serve(420);
  AwaitLines(cluster.folder(), 151);
  cluster.KillWorker(0);
  Serve(700);
  cluster.AddWorker();
  AwaitLines(cluster.folder(), 700);
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  EXPECT_EQ(LinesIn(cluster.folder()), Sorted(Numbers(0, 700)));
}

TEST_F(PagedExampleTest, AnOptionThatIsFalseDoesNotEndTheTable) {
  Serve(1);
  EXPECT_THAT(RunMillrace({"sql", "-j", Path("tickets.py"), "-e",
                           "SET 'execution.runtime-mode' = 'batch'; CREATE TABLE t (id BIGINT) WITH ('connector' = "
                           "'tickets', 'token' = 'demo', 'url' = 'http://127.0.0.1:" +
                               port_ + "'); SELECT * FROM t"})
                  .errors,
              HasSubstr("batch"));
}

}  // namespace
}  // namespace millrace::testing
