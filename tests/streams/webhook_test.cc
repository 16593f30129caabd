#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "taskmanager/task/journal_files.h"
#include "tests/connectors/loopback.h"
#include "tests/connectors/scan_driver.h"
#include "tests/streams/job_watch.h"
#include "tests/streams/stream_support.h"
#include "tests/support/paths.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

Lines CurlCommand(const std::string& url, const Lines& flags) {
  Lines command = {"curl",        "--silent",     "--noproxy",     "*",  "--output", "/dev/null",
                   "--write-out", "%{http_code}", "--data-binary", "@-", url};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}
// The status, or 0 if there is no answer.
int Post(const std::string& url, const std::string& body, const Lines& flags = {}) {
  return std::stoi(RunToEnd(CurlCommand(url, flags), {}, body).output);
}
void AwaitListener(const std::string& url, const Lines& flags = {}) {
  WaitUntil("it listens", [&] { return Post(url + "/absent", "", flags) == 404; });
}

std::string Submit(TestCluster& cluster, int port, const std::string& settings, const std::string& option = "") {
  const Finished run = cluster.Run(
      {"sql", "-e",
       fmt::format(
           "{} {} CREATE TABLE hook (n BIGINT) WITH ('connector' = 'webhook', 'port' = '{}', 'format' = 'json'{});"
           "INSERT INTO files SELECT * FROM hook",
           settings, FilesTable(cluster.folder()), port, option)});
  EXPECT_THAT(run.errors, HasSubstr("its delivery is at least once"));
  AwaitListener(fmt::format("http://127.0.0.1:{}", port));
  return LinesOf(run.output).back();
}

TEST(WebhookTest, TakesOnlyWhatIsSignedFreshAndWellFormed) {
  const Certificate certificate;
  const std::string port = std::to_string(FreePort());
  ScanDriver driver(TableOf("n INT", {{"connector", "webhook"},
                                      {"port", port},
                                      {"format", "json"},
                                      {"path", "/in"},
                                      {"hmac.secret", "key"},
                                      {"hmac.timestamp-header", "X-Time"},
                                      {"max-body-size", "100"},
                                      {"tls.certificate-file", certificate.with_key}}));
  const std::string url = "https://127.0.0.1:" + port;
  AwaitListener(url, {"--cacert", certificate.alone});
  const auto post = [&](const std::string& body, const std::string& key = "key", int64_t age = 0, Lines flags = {}) {
    const std::string time = std::to_string(WallMillis() / 1000 - age);
    const std::string digest =
        RunToEnd({"openssl", "dgst", "-sha256", "-hmac", key, "-r"}, {}, time + '.' + body).output;
    flags.insert(flags.end(), {"--cacert", certificate.alone, "-H", "X-Time: " + time, "-H",
                               "X-Signature: " + digest.substr(0, 64)});
    return Post(url + "/in", body, flags);
  };
  const std::string record = R"({"n":0})";
  EXPECT_EQ(Post(url + "/in", record, {"--cacert", certificate.alone}), 401);
  EXPECT_EQ(post(record, "other"), 401);
  EXPECT_EQ(post(record, "key", 1000), 401);
  EXPECT_EQ(post(record, "key", 0, {"-X", "DELETE"}), 405);
  EXPECT_EQ(post(R"({"n":)"), 400);
  EXPECT_EQ(post("[1]"), 400);
  EXPECT_EQ(post(record + std::string(100, ' ')), 413);
  EXPECT_EQ(post(record + std::string(100, ' '), "key", 0, {"-H", "Transfer-Encoding: chunked"}), 413);
  EXPECT_EQ(post(R"([{"n":1},{"n":2}])"), 200);
  EXPECT_EQ(post("{\"n\":3}\n{\"n\":4}\n"), 200);
  EXPECT_EQ(driver.Read(4), Numbers(1, 5));
  EXPECT_EQ(driver.context().total("webhook_requests_refused"), 9);
}

TEST(WebhookTest, AnswersManySendersThatAreReadyAtOnce) {
  constexpr int kSenders = 256;
  constexpr int kRounds = 4;
  const int port = FreePort();
  TestCluster cluster(1);
  Submit(cluster, port, "");
  std::vector<Descriptor> senders;
  for (int i = 0; i < kSenders; ++i) senders.push_back(ConnectTo(port, SOCK_STREAM));
  for (int round = 0; round < kRounds; ++round) {
    cluster.worker(0).process->Signal(SIGSTOP);
    for (const Descriptor& sender : senders)
      sender.WriteAll("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}", "a request");
    cluster.worker(0).process->Signal(SIGCONT);
    for (const Descriptor& sender : senders) {
      std::string head;
      for (char byte = 0; !head.ends_with("\r\n\r\n") && read(sender.get(), &byte, 1) == 1;) head += byte;
      ASSERT_THAT(head, ::testing::AnyOf(HasSubstr(" 200 "), HasSubstr(" 429 ")));
    }
  }
}

TEST(WebhookTest, GivesHeadersButNoCredentials) {
  const int port = FreePort();
  Process client(
      {BuildPath("bin/millrace"), "sql", "--output", "csv", "-e",
       fmt::format(
           "CREATE TABLE t (body STRING, headers MAP<STRING, STRING> METADATA) WITH ('connector' = 'webhook', 'port' = "
           "'{}', "
           "'bearer-token' = 'sesame'); SELECT body, headers['x-event'], headers['authorization'] IS NULL FROM t",
           port)});
  const std::string url = fmt::format("http://127.0.0.1:{}", port);
  AwaitListener(url);
  EXPECT_EQ(Post(url, "no", {"-H", "Authorization: Bearer other"}), 401);
  EXPECT_EQ(Post(url, "yes", {"-H", "Authorization: Bearer sesame", "-H", "X-Event: push"}), 200);
  WaitUntil("the row is shown", [&] { return LinesOf(client.output()).size() == 2; });
  EXPECT_THAT(AsciiLower(LinesOf(client.output())[1]), "yes,push,true");
}

TEST(WebhookTest, IsNotOpenToAnyoneUnlessItSaysSo) {
  // Only planned, so nothing listens there.
  EXPECT_THAT(
      SqlSession().ErrorOf("CREATE TABLE t (v STRING) WITH ('connector' = 'webhook', 'port' = '1', 'host' = '0.0.0.0');"
                           "EXPLAIN SELECT * FROM t"),
      HasSubstr("anybody who reaches 0.0.0.0"));
  const std::string port = std::to_string(FreePort());
  ScanDriver driver(TableOf("v STRING", {{"connector", "webhook"}, {"port", port}}));
  AwaitListener("http://127.0.0.1:" + port);
  EXPECT_EQ(Post("http://127.0.0.1:" + port, "from a page", {"-H", "Origin: null"}), 403);
}

// No checkpoint comes by itself, so whatever survives has come from the journal.
TEST(WebhookTest, WhatItHasAcceptedSurvivesKillsOfTheWorkerAndTheJobManager) {
  TestCluster cluster(1);
  const int port = FreePort();
  const std::string job = Submit(cluster, port, "SET 'execution.checkpointing.interval' = '1 h';");
  std::atomic<int> accepted = 0;
  std::jthread sender([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      accepted += Post(fmt::format("http://127.0.0.1:{}", port), fmt::format("{{\"n\":{}}}", accepted.load())) == 200;
  });
  const auto await_more = [&] {
    WaitUntil("more is accepted", [&, goal = accepted + 15] { return accepted >= goal; });
  };
  await_more();
  cluster.KillWorker(0);
  cluster.AddWorker();
  await_more();
  cluster.KillJobManager();
  cluster.StartJobManager();
  await_more();
  AwaitRestart(cluster, job);
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  sender = {};
  EXPECT_THAT(LinesIn(cluster.folder()), IsSupersetOf(Numbers(0, accepted)));
}

// Stands for a worker that was cut off, while its job has gone on elsewhere.
TEST(WebhookTest, AListenerThatHasBeenReplacedAcceptsNothingAndCloses) {
  struct Worker : RecordingContext {
    using RecordingContext::RecordingContext;
    std::shared_ptr<JobFiles> job_files() override { return files; }
    std::shared_ptr<JobFiles> files;
  };
  const TemporaryFolder folder;
  const std::string port = std::to_string(FreePort());
  const std::string url = "http://127.0.0.1:" + port;
  proto::Scan scan;
  *scan.mutable_table() = TableOf("v STRING", {{"connector", "webhook"}, {"port", port}});
  *scan.mutable_columns() = scan.table().columns();
  // Listeners are kept by job within a process, so the two have different ones.
  const auto deploy = [&](const std::string& job, int attempt) {
    Worker worker({job, attempt});
    worker.files = JournalFiles(OpenCheckpointStorage(folder.path(), {}));
    const std::unique_ptr<TableSource> source = MakeTableSource(scan, worker);
    source->Open(source->ListSplits(1)[0], "");
  };
  deploy("cut off", 1);
  WaitUntil("it accepts", [&] { return Post(url, "before") == 200; });
  deploy("successor", 2);
  CloseListeners("successor");
  EXPECT_NE(Post(url, "after"), 200);
  WaitUntil("its port is free", [&] { return Post(url, "after") == 0; });
  CloseListeners("cut off");
}

TEST(WebhookTest, AnswersOnlyOnceTheJournalHoldsTheRequest) {
  TestCluster cluster(1);
  const int port = FreePort();
  const std::string url = fmt::format("http://127.0.0.1:{}", port);
  Submit(cluster, port, "");
  ASSERT_EQ(Post(url, "{}"), 200);
  // The JobManager stores the journal.
  cluster.job_manager().process->Signal(SIGSTOP);
  EXPECT_NE(Post(url, "{}", {"--max-time", "1"}), 200);
  cluster.job_manager().process->Signal(SIGCONT);
  WaitUntil("it accepts again", [&] { return Post(url, "{}") == 200; });
}

TEST(WebhookTest, AnswersTooManyRequestsWhileTheJournalIsFull) {
  TestCluster cluster(1);
  const int port = FreePort();
  const std::string url = fmt::format("http://127.0.0.1:{}", port);
  const std::string job =
      Submit(cluster, port, "SET 'execution.checkpointing.interval' = '1 h';", ", 'journal.max-size' = '1'");
  WaitUntil("one is accepted", [&] { return Post(url, R"({"n":1})") == 200; });
  EXPECT_EQ(Post(url, R"({"n":2})"), 429);
  cluster.Await(job, "it is read", [](const auto& status) { return Counter(status, "records_out") == 1; });
  ASSERT_EQ(cluster.Run({"savepoint", job}).status, 0);
  WaitUntil("there is room again", [&] { return Post(url, R"({"n":3})") == 200; });
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  EXPECT_THAT(LinesIn(cluster.folder()), ElementsAre("1", "3"));
}

}  // namespace
}  // namespace millrace::testing
