#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/storage/checkpoint_storage.h"
#include "common/storage/s3_client.h"
#include "tests/cluster/stateful_job.h"
#include "tests/support/cluster.h"
#include "tests/support/conda.h"

namespace millrace::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string Set(const std::string& key, const std::string& value) { return "SET '" + key + "' = '" + value + "';"; }

class CheckpointStorageTest : public ::testing::Test {
 protected:
  void Start(const std::string& settings, double seconds = 3) {
    script_ = job_.Script(seconds);
    id_ = cluster_.Submit(settings + script_);
    cluster_.Await(id_, "output is published", [&](const auto& /*status*/) { return job_.has_output(); });
  }
  void ExpectUndisturbedOutput() {
    EXPECT_EQ(cluster_.AwaitEnd(id_).state(), proto::FINISHED);
    EXPECT_EQ(job_.Difference(), "");
  }

  TestCluster cluster_;
  const StatefulJob job_{cluster_.folder()};
  const std::string shared_ = cluster_.folder() + "/checkpoints";
  std::string script_;
  std::string id_;
};

TEST_F(CheckpointStorageTest, AnOutageFailsCheckpointsAndNotTheJob) {
  fs::create_directories(cluster_.folder() + "/mounted");
  fs::create_directory_symlink(cluster_.folder() + "/mounted", shared_);
  Start(Set("execution.checkpointing.dir", "file://" + shared_), 4);
  fs::rename(cluster_.folder() + "/mounted", cluster_.folder() + "/away");
  cluster_.Await(id_, "checkpoints fail", [](const auto& status) { return status.failed_checkpoints() >= 2; });
  fs::rename(cluster_.folder() + "/away", cluster_.folder() + "/mounted");
  EXPECT_EQ(cluster_.AwaitCheckpoint(id_).restarts(), 0);
  cluster_.KillWorker(1);
  ExpectUndisturbedOutput();
}

TEST_F(CheckpointStorageTest, ACancelledJobsCheckpointIsRestoredUnlessItIsDamaged) {
  Start(Set("execution.checkpointing.dir", shared_));
  ASSERT_EQ(cluster_.Run({"cancel", id_}).status, 0);
  const std::string kept = shared_ + '/' + id_;

  const std::string damaged = cluster_.folder() + "/damaged";
  const auto restore_after = [&](const std::function<void(const std::string&, std::string)>& damage) {
    fs::remove_all(damaged);
    fs::copy(kept, damaged);
    for (const auto& file : fs::directory_iterator(damaged)) damage(file.path(), ReadFile(file.path()));
    const Finished run = cluster_.Run(
        {"sql", "-e", Set("table.dml-sync", "true") + Set("execution.state-recovery.path", damaged) + script_});
    EXPECT_EQ(run.status, 1);
    return run.errors;
  };
  const auto flip_in = [](const std::string& suffix) {
    return [suffix](const std::string& path, std::string content) {
      content[content.size() / 3] ^= 1;
      if (path.ends_with(suffix)) WriteFile(path, content);
    };
  };
  EXPECT_THAT(restore_after(flip_in("_metadata")), HasSubstr("_metadata is damaged"));
  EXPECT_THAT(restore_after([](const std::string& path, const std::string& content) {
                if (path.ends_with(".sst")) WriteFile(path, content.substr(1));
              }),
              AllOf(HasSubstr(".sst"), HasSubstr("is damaged")));
  EXPECT_THAT(restore_after([](const std::string& path, std::string content) {
                content[10] ^= 1;
                if (path.ends_with(".sst")) WriteFile(path, content);
              }),
              AllOf(HasSubstr(".sst"), HasSubstr("cannot restore")));

  id_ = cluster_.Submit(Set("execution.savepoint.path", kept + "/_metadata") + script_);
  ExpectUndisturbedOutput();
}

TEST_F(CheckpointStorageTest, S3HoldsCheckpointsAndSavepoints) {
  const std::string programs = CondaPrograms("seaweedfs");
  if (programs.empty()) GTEST_SKIP() << "there is no micromamba to install seaweedfs with";
  const std::string folder = cluster_.folder() + "/seaweed";
  WriteFile(folder + "/users.json", R"({"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
                                        "credentials": [{"accessKey": "access", "secretKey": "secret/+key"}]}]})");
  std::vector<std::string> command = {programs + "/weed",
                                      "server",
                                      "-dir=" + folder,
                                      "-ip=127.0.0.1",
                                      "-ip.bind=127.0.0.1",
                                      "-s3",
                                      "-s3.config=" + folder + "/users.json",
                                      "-master.volumeSizeLimitMB=64",
                                      "-volume.max=30",
                                      "-master.telemetry=false",
                                      "-s3.port.iceberg=0"};
  for (const std::string part : {"master", "volume", "filer", "s3"}) {
    command.push_back(fmt::format("-{}.port.grpc={}", part, FreePort()));
    command.push_back(fmt::format("-{}.port={}", part, FreePort()));
  }
  const Process server(command);
  const StorageSettings settings = {{"s3.endpoint", "http://127.0.0.1:" + Split(command.back(), '=')[1]},
                                    {"s3.access-key", "access"},
                                    {"s3.secret-key", "secret/+key"}};
  WaitUntil("the bucket is made", [&] {
    try {
      S3Client("state", settings).Send("PUT", "");
      return true;
    } catch (const Error&) {
      return false;
    }
  });

  // A file of several parts, in a folder whose name must be escaped.
  const auto storage = OpenCheckpointStorage("s3://state/a b&c=d", settings);
  std::string content(17 << 20, 'x');
  content.back() = 'y';
  WriteFile(folder + "/large", content);
  storage->Upload(folder + "/large", "large");
  storage->Download("large", folder + "/again");
  EXPECT_TRUE(ReadFile(folder + "/again") == content);
  EXPECT_EQ(storage->List(), std::vector<std::string>{"large"});
  StorageSettings wrong = settings;
  wrong["s3.secret-key"] = "guess";
  EXPECT_THROW(OpenCheckpointStorage("s3://state/a", wrong)->List(), Error);

  std::string sets = Set("execution.checkpointing.dir", "s3://state/checkpoints");
  for (const auto& [key, value] : settings) sets += Set(key, value);
  Start(sets, 6);
  cluster_.KillWorker(0);
  EXPECT_GT(cluster_.AwaitCheckpoint(id_).restored_checkpoint(), 0);
  const Finished stop = cluster_.Run({"stop", id_, "s3://state/savepoints"});
  ASSERT_EQ(stop.status, 0) << stop.errors;
  EXPECT_THAT(OpenCheckpointStorage("s3://state/checkpoints/" + id_, settings)->List(), ::testing::IsEmpty());
  id_ = cluster_.Submit(sets + Set("execution.state-recovery.path", std::string(Trim(stop.output))) + script_);
  ExpectUndisturbedOutput();
}

}  // namespace
}  // namespace millrace::testing
