#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(InstallTest, AnInstalledTreeRunsTheDemo) {
  const TemporaryFolder prefix;
  const Finished install = RunToEnd({"cmake", "--install", BuildPath(""), "--prefix", prefix.path()});
  ASSERT_EQ(install.status, 0) << install.errors;
  for (const char* file : {"include/millrace/plugin.h", "share/bash-completion/completions/millrace",
                           "lib/systemd/system/millrace-taskmanager.service", "share/doc/millrace/sql.md",
                           "share/millrace/prometheus/alerts.yml"}) {
    EXPECT_TRUE(std::filesystem::exists(prefix.path() + '/' + file)) << file;
  }
  const Finished demo =
      RunToEnd({prefix.path() + "/bin/millrace", "sql", "-f", prefix.path() + "/share/millrace/examples/demo.sql"});
  EXPECT_THAT(demo.output, HasSubstr("12 rows")) << demo.errors;
}

TEST(InstallTest, BashCompletesCommandsFlagsAndJobs) {
  TestCluster cluster(0);
  const std::string job = cluster.Submit(
      "CREATE TABLE v (n INT) WITH ('connector' = 'blackhole'); SET 'pipeline.name' = 'a $(name)';"
      "INSERT INTO v VALUES (1)");
  const auto complete = [&](std::vector<std::string> words) {
    words.insert(words.begin(),
                 {"bash", "-c",
                  R"(. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _millrace "$1" "${@: -1}" "${@: -2:1}"
                     printf %s "${COMPREPLY[*]}")",
                  SourcePath("deploy/completion/millrace"), BuildPath("bin/millrace")});
    return RunToEnd(words, {{"MILLRACE_TOKEN", cluster.token()}}).output;
  };
  EXPECT_THAT(complete({"s"}), AllOf(HasSubstr("sql"), HasSubstr("status"), HasSubstr("savepoint")));
  EXPECT_EQ(complete({"taskmanager", "--sl"}), "--slots");
  EXPECT_EQ(complete({"sql", "--exe"}), "--execute");
  EXPECT_EQ(complete({"sql", "--output", "j"}), "json");
  const std::string port = cluster.address().substr(cluster.address().find(':') + 1);
  EXPECT_EQ(complete({"cancel", "--cluster", "127.0.0.1", ":", port, ""}), job);
}

}  // namespace
}  // namespace millrace::testing
