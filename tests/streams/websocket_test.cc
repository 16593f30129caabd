#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "tests/connectors/scan_driver.h"
#include "tests/streams/job_watch.h"
#include "tests/streams/stream_support.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

class WebSocketTest : public ::testing::Test {
 protected:
  void Start() { server_ = StartFixture("websocket_server.py", {port_}); }
  proto::Table TableThatSays(const Lines& commands, std::map<std::string, std::string> options = {}) const {
    options.insert({{"connector", "websocket"}, {"url", "ws://127.0.0.1:" + port_}, {"bearer-token", "sesame"}});
    for (size_t i = 0; i < commands.size(); ++i) options["subscription." + std::to_string(i)] = commands[i];
    return TableOf("v STRING", options);
  }

  const std::string port_ = std::to_string(FreePort());
  std::unique_ptr<Process> server_;
};

TEST_F(WebSocketTest, ReadsEveryKindOfFrameOverTls) {
  const Certificate certificate;
  server_ = StartFixture("websocket_server.py", {port_, certificate.with_key});
  ScanDriver driver(
      TableThatSays({"say hé", "fragments a+b+c", "ping", "binary 3000000", "say last"},
                    {{"url", "wss://127.0.0.1:" + port_ + "/feed?x=1"}, {"tls.ca-file", certificate.alone}}));
  EXPECT_TRUE(driver.Read(4) == (Lines{"hé", "abc", std::string(3'000'000, 'x'), "last"}));
}

TEST_F(WebSocketTest, ConnectsAgainAfterACloseSilenceOrAMessageThatIsTooLarge) {
  Start();
  for (const std::string ending : {"close", "fall-silent", "binary 2000"}) {
    ScanDriver driver(
        TableThatSays({"say hello", ending}, {{"ping-interval", "300 ms"}, {"max-message-size", "1000"}}));
    EXPECT_THAT(driver.Read(2), ::testing::Each("hello")) << ending;
    EXPECT_GT(driver.context().total("websocket_connections_lost"), 0);
  }
}

TEST_F(WebSocketTest, AFirstRefusalFailsTheJob) {
  Start();
  EXPECT_THAT(
      SqlSession().ErrorOf("CREATE TABLE t (v STRING) WITH ('connector' = 'websocket', 'url' = 'ws://127.0.0.1:" +
                           port_ + "'); SELECT * FROM t"),
      HasSubstr("handshake with 'HTTP/1.1 401"));
}

// Each connection counts from a base of its own, so a gap or a repeat within one would show.
TEST_F(WebSocketTest, RepeatsNothingAndGoesOnAcrossKillsOfTheWorkerAndTheServer) {
  constexpr int64_t kPerConnection = 100'000;
  Start();
  TestCluster cluster(1);
  const Finished run = cluster.Run(
      {"sql", "-e",
       fmt::format("{} {} CREATE TABLE feed (n BIGINT) WITH ('connector' = 'websocket', 'url' = 'ws://127.0.0.1:{}', "
                   "'format' = 'csv', "
                   "'bearer-token' = 'sesame', 'subscription' = 'count'); INSERT INTO files SELECT * FROM feed",
                   kFastCheckpoints, FilesTable(cluster.folder()), port_)});
  ASSERT_THAT(run.errors, HasSubstr("its delivery is at most once"));
  std::map<int64_t, std::multiset<int64_t>> by_connection;
  const auto await_connections = [&](size_t count) {
    WaitUntil("a connection's rows are written", [&] {
      by_connection.clear();
      for (const std::string& line : LinesIn(cluster.folder()))
        by_connection[std::stoll(line) / kPerConnection].insert(std::stoll(line) % kPerConnection);
      return by_connection.size() >= count;
    });
  };
  await_connections(1);
  cluster.KillWorker(0);
  cluster.AddWorker();
  await_connections(2);
  server_.reset();
  Start();
  await_connections(3);
  ASSERT_EQ(cluster.Run({"stop", LinesOf(run.output).back()}).status, 0);
  await_connections(3);
  for (const auto& [connection, numbers] : by_connection) {
    int64_t expected = 0;
    for (const int64_t number : numbers) ASSERT_EQ(number, expected++);
  }
}

}  // namespace
}  // namespace millrace::testing
