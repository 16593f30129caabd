#include "tests/connectors/loopback.h"
#include "tests/databases/test_database.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;

// The examples run as they are, but for ports, the database's name and the user's.
class DatabaseExampleTest : public DatabaseTest {
 protected:
  std::string Script(const std::string& path) const {
    std::string script = Replaced(ReadFile(SourcePath("examples/" + path)), "5432", std::to_string(server_->port()));
    for (const std::string before : {"/", "'"}) script = Replaced(script, before + "shop'", before + name_ + "'");
    return Replaced(Replaced(script, "'9527'", fmt::format("'{}'", udp_port_)), "'millrace'", "'tester'");
  }
  std::string Submit(const std::string& example) {
    Execute({Script("jobs/" + example + "/postgres.sql")});
    cluster_.emplace(0);
    cluster_->KillJobManager();
    cluster_->WrapDaemons({"env", "MILLRACE_SECRET_SHOP=unasked"});
    cluster_->StartJobManager();
    cluster_->AddWorker(2);
    return cluster_->Submit(Script("jobs/" + example + "/job.sql"));
  }

  const int udp_port_ = FreePort();
  std::optional<TestCluster> cluster_;
};
INSTANTIATE_TEST_SUITE_P(Databases, DatabaseExampleTest, ::testing::Values(Engine::kPostgres),
                         ::testing::PrintToStringParamName());

TEST_P(DatabaseExampleTest, TheLookupEnrichesEveryOrder) {
  // Without a 'username' it is the system's user who logs in.
  const std::string user = Replaced(RunToEnd({"id", "--user", "--name"}).output, "\n", "");
  if (Query("SELECT 1 FROM pg_roles WHERE rolname = '" + user + "'").empty()) Execute({"CREATE USER \"" + user + '"'});
  Execute({"CREATE TABLE device_dim (device_id int primary key, device_name text, status text)",
           "INSERT INTO device_dim SELECT n, 'device ' || n, 'on' FROM " + Numbers(50),
           "GRANT SELECT ON device_dim TO PUBLIC"});
  const Lines rows = SqlSession().Run(Script("sql/lookup.sql")).Lines();
  EXPECT_EQ(rows.size(), 1000);
  EXPECT_THAT(rows, Each(MatchesRegex("-?[0-9]+\\|device [0-9]+\\|on")));
}

TEST_P(DatabaseExampleTest, DeviceLogsBecomeAlerts) {
  const std::string job = Submit("device-alerts");
  WaitUntil("the job listens", [&] {
    return cluster_->Run({"status", job}).output.find(", in process ") != std::string::npos;
  });
  const Descriptor socket = ConnectTo(udp_port_, SOCK_DGRAM);
  const auto log = [&](int device, const std::string& level, int times) {
    for (int i = 0; i < times; ++i)
      socket.WriteAll(fmt::format(R"({{"device_id": {}, "level": "{}", "message": "jam\u0000med"}})", device, level),
                      "udp");
  };
  socket.WriteAll("no JSON", "udp");
  log(2, "ERROR", 2);
  log(2, "INFO", 5);
  log(3, "ERROR", 5);
  log(99, "ERROR", 5);
  log(1, "ERROR", 5);  // However a minute's end divides these, three stay together.
  cluster_->Await(job, "an alert is raised", [&](const auto& /*status*/) { return !Query("TABLE alerts").empty(); });
  ASSERT_EQ(cluster_->Run({"stop", job}).status, 0);
  EXPECT_THAT(Query("SELECT name, site, errors BETWEEN 3 AND 5, last_message, minute_start = date_trunc('minute', "
                    "minute_start) FROM alerts"),
              ElementsAre("press|north|t|jammed|t"));
}

TEST_P(DatabaseExampleTest, TheLeaderboardFollowsTheScores) {
  const std::string job = Submit("leaderboard");
  const auto await = [&](const Lines& board) {
    cluster_->Await(job, board[0] + " leads",
                    [&](const auto& /*status*/) { return Query("TABLE leaderboard") == board; });
  };
  await({"1|green|35", "2|red|30", "3|blue|10"});
  Execute(
      {"INSERT INTO scores (player, points) VALUES ('gold', 100)", "UPDATE scores SET points = 1 WHERE points = 20"});
  await({"1|gold|105", "2|red|30", "3|green|16"});
  Execute({"DELETE FROM scores WHERE player IN ('gold', 'red')"});
  await({"1|green|16", "2|blue|10"});
}

}  // namespace
}  // namespace millrace::testing
