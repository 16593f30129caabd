#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "jobmanager/job/status_text.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// A sum over a watched folder is stopped after the numbers 1 to 3, and then 10 and 200 arrive.
class EditedQueryTest : public ::testing::Test {
 protected:
  void SetUp() override {
    WriteFile(cluster_.folder() + "/in/first.csv", "1\n2\n3\n");
    const std::string job = cluster_.Submit(Tables("'source.monitor-interval' = '1 s',") +
                                            "INSERT INTO shown SELECT SUM(n) FROM numbers WHERE n < 100");
    cluster_.Await(job, "the file is read", [](const auto& status) { return RowsRead(status) == 3; });
    savepoint_ = Trim(cluster_.Run({"stop", job, cluster_.folder() + "/savepoints"}).output);
    WriteFile(cluster_.folder() + "/in/second.csv", "10\n200\n");
  }

  std::string Tables(const std::string& options) const {
    return fmt::format(R"(
      CREATE TEMPORARY TABLE numbers (n INT) WITH ('connector' = 'filesystem', {} 'path' = '{}/in', 'format' = 'csv');
      CREATE TEMPORARY TABLE shown (n INT) WITH ('connector' = 'print');)",
                       options, cluster_.folder());
  }

  std::string Edited(const std::string& statement, const std::vector<std::string>& consents = {}) const {
    std::string script = fmt::format("SET 'execution.state-recovery.path' = '{}';", savepoint_);
    for (const std::string& consent : consents) script += fmt::format("SET '{}' = 'true';", consent);
    return script + Tables("'source.monitor-interval' = '50 ms',") + statement;
  }

  // The last row that the edited query prints.
  std::string Result(const std::string& query, const std::vector<std::string>& consents = {}) {
    const std::string job = cluster_.Submit(Edited("INSERT INTO shown " + query, consents));
    cluster_.Await(job, "the new file is read", [](const auto& status) { return RowsRead(status) >= 2; });
    EXPECT_EQ(cluster_.Run({"stop", job, cluster_.folder() + "/savepoints"}).status, 0);
    return Split(Trim(cluster_.worker(0).process->output()), '\n').back();
  }

  Finished Run(const std::string& statement, const std::vector<std::string>& consents = {}) {
    return cluster_.Run({"sql", "-e", Edited(statement, consents)});
  }

  TestCluster cluster_{1};
  std::string savepoint_;
};

TEST_F(EditedQueryTest, KeepsStateWhenOnlyWhatFollowsHasChanged) {
  EXPECT_THAT(Result("SELECT -SUM(n) FROM numbers WHERE n < 100"), EndsWith("[-16]"));
}

TEST_F(EditedQueryTest, KeepsStateUnderAChangedFilterOnlyWithConsent) {
  const std::string query = "SELECT SUM(n) FROM numbers WHERE n > 2";
  const std::string consent = "millrace.state-recovery.allow-changed-input";
  EXPECT_THAT(Run("EXPLAIN INSERT INTO shown " + query).output,
              AllOf(HasSubstr("keeps its offsets"), HasSubstr("keeps its state under a changed filter")));
  EXPECT_THAT(Run("INSERT INTO shown " + query).errors, HasSubstr(consent));
  EXPECT_THAT(Result(query, {consent}), EndsWith("[216]"));
}

TEST_F(EditedQueryTest, KeepsOffsetsUnderOtherTableOptionsOnlyWithConsent) {
  const std::string query = "SELECT SUM(n) FROM numbers /*+ OPTIONS('csv.field-delimiter' = ';') */ WHERE n < 100";
  EXPECT_THAT(Run("INSERT INTO shown " + query).errors, HasSubstr("an option of Source"));
  EXPECT_THAT(Result(query, {"millrace.state-recovery.allow-changed-input"}), EndsWith("[16]"));
}

TEST_F(EditedQueryTest, DropsStateAndStartsEmptyOnlyWithConsentToEach) {
  const std::string query = "SELECT MIN(n) FROM numbers WHERE n < 100";
  const std::string empty = "millrace.state-recovery.allow-empty-state";
  const std::string drop = "execution.state-recovery.ignore-unclaimed-state";
  EXPECT_THAT(Run("EXPLAIN INSERT INTO shown " + query).output,
              AllOf(HasSubstr("starts empty"), HasSubstr("is dropped")));
  EXPECT_THAT(Run("INSERT INTO shown " + query).errors, HasSubstr(empty));
  EXPECT_THAT(Run("INSERT INTO shown " + query, {empty}).errors, HasSubstr(drop));
  EXPECT_THAT(Result(query, {empty, drop}), EndsWith("[10]"));
}

TEST_F(EditedQueryTest, IsListedAndStoppedInSql) {
  const std::string job = cluster_.Submit(Edited("INSERT INTO shown SELECT SUM(n) FROM numbers WHERE n < 100"));
  cluster_.Await(job, "the new file is read", [](const auto& status) { return RowsRead(status) >= 2; });
  EXPECT_THAT(Run("SHOW JOBS").output, AllOf(HasSubstr(job), HasSubstr("RUNNING")));
  EXPECT_THAT(Run(fmt::format("STOP JOB '{}' WITH SAVEPOINT WITH DRAIN", job)).output, HasSubstr("savepoint-"));
  EXPECT_EQ(cluster_.AwaitEnd(job).state(), proto::FINISHED);
}

}  // namespace
}  // namespace millrace::testing
