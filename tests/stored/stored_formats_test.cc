// What earlier releases stored must open, whole. For a new format version, add a folder with
//   MILLRACE_WRITE_STORED=tests/stored/vN millrace_tests --gtest_also_run_disabled_tests
//   --gtest_filter='*.DISABLED_Write'
// and keep the older ones.
#include <gmock/gmock.h>

#include <filesystem>

#include "common/base/text.h"
#include "jobmanager/job/status_text.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

namespace fs = std::filesystem;

constexpr size_t kKinds = 12;

std::string Script() { return ReadFile(SourcePath("tests/stored/every_state.sql")); }

// The last row that was printed for each kind.
std::map<std::string, std::string> Digests(const std::string& printed) {
  std::map<std::string, std::string> digests;
  for (const std::string& line : Split(Trim(printed), '\n')) {
    const std::string row = line.substr(line.find('[') + 1);
    digests[row.substr(0, row.find(','))] = row;
  }
  return digests;
}

class StoredFormatsTest : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    expected_ = Digests(RunMillrace({"sql", "-e", Script()}).output);
    ASSERT_EQ(expected_.size(), kKinds);
  }
  void Unpack(const std::string& name, const std::string& folder) const {
    fs::create_directories(folder);
    ASSERT_EQ(RunToEnd({"tar", "-xzf", SourcePath("tests/stored/") + GetParam() + '/' + name + ".tar.gz", "-C", folder})
                  .status,
              0);
  }

  std::map<std::string, std::string> expected_;
};

TEST_P(StoredFormatsTest, ASavepointIsRestored) {
  const TemporaryFolder folder;
  Unpack("savepoint", folder.path());
  const Finished run = RunMillrace({"sql", "-D", "execution.state-recovery.path=" + folder.path(), "-e", Script()});
  EXPECT_EQ(Digests(run.output), expected_) << run.errors;
  EXPECT_THAT(run.errors, ::testing::ContainsRegex("rows read: [1-6][0-9][0-9],"));
}

TEST_P(StoredFormatsTest, AJobManagerFolderIsOpened) {
  TestCluster cluster(0);
  cluster.KillJobManager();
  fs::remove_all(cluster.job_manager().data_dir);
  Unpack("jobmanager", cluster.job_manager().data_dir);
  cluster.StartJobManager();
  cluster.AddWorker(3);
  EXPECT_GT(cluster.AwaitEnd("every-state").restored_checkpoint(), 0);
  EXPECT_EQ(Digests(cluster.worker(0).process->output()), expected_);
  EXPECT_EQ(cluster.Run({"sql", "--output", "csv", "-e", "SELECT COUNT(*) AS n FROM latest"}).output, "n\n11\n");
}

INSTANTIATE_TEST_SUITE_P(Versions, StoredFormatsTest, ::testing::Values("v1"));

TEST(StoredFormats, DISABLED_Write) {
  const std::string folder = fs::absolute(getenv("MILLRACE_WRITE_STORED"));
  fs::create_directories(folder);
  TestCluster cluster;
  const std::string job = cluster.Submit(Script());
  cluster.Await(job, "half is read", [](const auto& status) { return RowsRead(status) >= 400; });
  const std::string savepoint(Trim(cluster.Run({"savepoint", job, cluster.folder()}).output));
  cluster.KillJobManager();
  for (const auto& [name, from] :
       {std::pair("savepoint", savepoint), std::pair("jobmanager", cluster.job_manager().data_dir)}) {
    ASSERT_EQ(
        RunToEnd({"tar", "--owner=0", "--group=0", "-czf", folder + '/' + name + ".tar.gz", "-C", from, "."}).status,
        0);
  }
}

}  // namespace
}  // namespace millrace::testing
