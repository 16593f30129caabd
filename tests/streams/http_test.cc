#include <gmock/gmock.h>

#include "common/base/text.h"
#include "common/values/regex.h"
#include "tests/connectors/scan_driver.h"
#include "tests/streams/job_watch.h"
#include "tests/streams/web_service.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Options = std::map<std::string, std::string>;

std::string Table(const std::string& columns, const std::string& url, const std::string& more = "") {
  return fmt::format("CREATE TABLE t ({}) WITH ('connector' = 'http', 'format' = 'json', 'url' = '{}'{});", columns,
                     url, more);
}
const std::string kItems = ", 'records-path' = 'data.items'";

Lines Matches(const Lines& texts, const std::string& pattern) {
  Lines found;
  Regex regex(pattern);
  for (const std::string& text : texts) {
    for (bool more = regex.Find(text); more; more = regex.FindNext()) found.emplace_back(*regex.Group(1));
  }
  return found;
}

// Pages fill one record at a time, and the reader is restored between any two.
TEST(HttpTest, EveryKindOfPagingGivesEachRecordOnce) {
  const Options cursor = {{"cursor.field", "at"}, {"cursor.parameter", "since"}};
  const Options token = {{"paging", "token"}, {"paging.next-path", "token"}, {"paging.parameter", "from"}};
  Options both = token;
  both.insert(cursor.begin(), cursor.end());
  for (Options options : {Options{{"paging", "link"}}, Options{{"paging", "next-url"}, {"paging.next-path", "next"}},
                          token, Options{{"paging", "page"}, {"paging.parameter", "page"}},
                          Options{{"paging", "offset"}, {"paging.parameter", "from"}}, cursor, both}) {
    SCOPED_TRACE(::testing::PrintToString(options));
    WebService service;
    const bool is_link = options.contains("paging") && options["paging"] == "link";
    if (!is_link) options["records-path"] = "data.items";
    options.insert({{"connector", "http"}, {"format", "json"}, {"url", service.Url(is_link ? "/link" : "/pages")}});
    Options polling = options;
    polling["poll-interval"] = "5 ms";
    ScanDriver driver(TableOf("id INT", polling));
    int next = 0;
    for (const int count : {1, 1, 3, 1, 8, 1, 1}) {
      service.AddRecords(next, next + count);
      EXPECT_EQ(driver.Read(count), Numbers(next, next + count));
      next += count;
      driver.Resume();
    }
    EXPECT_EQ(ScanDriver(TableOf("id INT", options)).Read(), Numbers(0, next));
  }
}

// This service ignores the cursor, as one does in part that rounds it.
TEST(HttpTest, ACursorComparesTimesAsInstantsAndDropsWhatLiesBeforeIt) {
  WebService service;
  ScanDriver driver(TableOf("id INT", {{"connector", "http"},
                                       {"format", "json"},
                                       {"url", service.Url("/link?key=sesame")},
                                       {"paging", "link"},
                                       {"cursor.field", "at"},
                                       {"cursor.parameter", "ignored"},
                                       {"poll-interval", "5 ms"}}));
  int id = 0;
  for (const char* time : {"10:00:00Z", "10:00:00.5Z", "09:30:00-01:00", "10:30:00Z", "10:31:00Z"}) {
    service.Append("records", fmt::format("{{\"id\":{},\"at\":\"2024-01-01T{}\"}}\n", id, time));
    EXPECT_THAT(driver.Read(1), ElementsAre(std::to_string(id++)));
    WaitUntil("it has polled again",
              [&, goal = service.Read("requests").size() + 4] { return service.Read("requests").size() >= goal; });
  }
}

TEST(HttpTest, APositionHoldsNoSecretThatALinkRepeats) {
  WebService service;
  service.AddRecords(0, 4);
  ScanDriver driver(TableOf("id INT", {{"connector", "http"},
                                       {"format", "json"},
                                       {"url", service.Url("/link?key=sesame")},
                                       {"paging", "link"},
                                       {"poll-interval", "5 ms"}}));
  EXPECT_EQ(driver.Read(4), Numbers(0, 4));
  EXPECT_THAT(driver.position(), AllOf(HasSubstr("from=3"), Not(HasSubstr("sesame"))));
  EXPECT_THAT(service.Read("requests")[1], HasSubstr("/link?from=3&key=sesame"));
  EXPECT_THAT(
      SqlSession().ErrorOf("CREATE TABLE t (id INT) WITH ('connector' = 'http', 'format' = 'csv', 'paging' = 'link', "
                           "'poll-interval' = '1 s', 'url' = '" +
                           service.Url("/link") + "'); SELECT * FROM t"),
      HasSubstr("needs JSON answers"));
}

TEST(HttpTest, RetriesWaitAsTheServerAsksAndKeepTheRate) {
  WebService service;
  service.AddRecords(0, 2);
  service.Append("trouble", "429 1\n503\n0\n");
  EXPECT_EQ(
      SqlSession()
          .Run(Table("id INT", service.Url("/pages"), kItems + ", 'requests-per-second' = '2'") + "SELECT * FROM t")
          .Lines(),
      Numbers(0, 2));
  const Lines times = Matches(service.Read("requests"), R"("at": ([\d.]+))");
  ASSERT_EQ(times.size(), 4);
  // Only lower bounds, which load cannot break: each wait starts after the server has seen the request before it.
  EXPECT_GE(std::stod(times[1]) - std::stod(times[0]), 0.99);
  EXPECT_GE(std::stod(times[3]) - std::stod(times[0]), 1.99);
}

TEST(HttpTest, SaysWhatIsWrongAndShowsNoSecret) {
  WebService service;
  service.AddRecords(0, 1);
  const auto run = [&](const std::string& url, const std::string& more) {
    const Finished finished = RunMillrace(
        {"sql", "-e", Table("id INT", url, more) + "SHOW CREATE TABLE t; EXPLAIN SELECT * FROM t; SELECT * FROM t"});
    EXPECT_THAT(finished.output + finished.errors, AllOf(Not(HasSubstr("sesame")), Not(HasSubstr("c2VzYW1l"))));
    return finished.errors;
  };
  service.Append("trouble", "400\n400\n400\n401\n301\n");
  EXPECT_THAT(run(service.Url("/pages?key=sesame-1&access_token=sesame-2"),
                  ", 'headers.X-Key' = 'sesame-3', 'bearer-token' = 'sesame-4'"),
              HasSubstr("is answered with 400"));
  EXPECT_THAT(run(service.Url("/pages", "me:sesame@"), ""), HasSubstr("is answered with 400"));
  EXPECT_THAT(run(service.Url("/pages"), ", 'headers.Authorization' = 'Bearer sesame'"),
              HasSubstr("is answered with 400"));
  EXPECT_THAT(run(service.Url("/pages", "sesame@"), ""), HasSubstr("the credentials are refused"));
  EXPECT_THAT(run(service.Url("/pages"), ""), HasSubstr("is redirected to '/moved'"));
  EXPECT_THAT(Matches(service.Read("requests"), R"re("Authorization": "([^"]*)")re"),
              ElementsAre("Bearer sesame-4", "Basic bWU6c2VzYW1l", "Bearer sesame", "Basic c2VzYW1lOg=="));

  EXPECT_THAT(run(service.Url("/elsewhere"), kItems + ", 'paging' = 'next-url', 'paging.next-path' = 'next'"),
              HasSubstr("to which its credentials are not sent"));
  EXPECT_THAT(run(service.Url("/pages"), ", 'records-path' = 'data.itmes'"), HasSubstr("has no array or object at"));
  EXPECT_THAT(run(service.Url("/pages"), ", 'paging' = 'page'"), HasSubstr("needs the option 'paging.parameter'"));
  EXPECT_THAT(run(service.Url("/pages"), ", 'headers.A' = 'b\nC: d'"), HasSubstr("holds a line break"));
  EXPECT_THAT(run("file:///nowhere", ""), HasSubstr("must start with http:// or https://"));
  service.Kill();
  EXPECT_THAT(run(service.Url("/pages", "me:sesame@"), ""), HasSubstr("cannot connect to"));
}

TEST(HttpTest, ChecksTheServersCertificate) {
  const Certificate certificate;
  WebService service(certificate.with_key);
  service.AddRecords(0, 1);
  EXPECT_THAT(SqlSession().ErrorOf(Table("id INT", service.Url("/link")) + "SELECT * FROM t"),
              HasSubstr("certificate"));
  const std::string trusting = Table("id INT", service.Url("/link"), ", 'tls.ca-file' = '" + certificate.alone + "'");
  EXPECT_THAT(SqlSession().Run(trusting + "SELECT * FROM t").Lines(), ElementsAre("0"));
}

TEST(HttpTest, LooksKeysUpAsTextThatStaysText) {
  WebService service;
  service.Append("records", R"({"id":"a/b?c&d=\"é","name":"odd"})"
                            "\n"
                            R"({"id":"x","name":"plain"})"
                            "\n");
  for (const auto& [target, more] : {std::pair{"/items/{id}", ""},
                                     {"/find", ", 'records-path' = 'hits'"},
                                     {"/find", ", 'records-path' = 'hits', 'lookup-method' = 'POST'"}}) {
    service.Append("trouble", "500\n");
    EXPECT_THAT(
        SqlSession()
            .Run(
                Table("id STRING, name STRING", service.Url(target), more) +
                R"(SELECT k, t.id, name FROM (SELECT k, PROCTIME() AS now FROM (VALUES 'x', 'a/b?c&d="é', 'none', '..') v (k))
                            LEFT JOIN t FOR SYSTEM_TIME AS OF now ON t.id = k)")
            .Lines(),
        ElementsAre("..|NULL|NULL", R"(a/b?c&d="é|a/b?c&d="é|odd)", "none|NULL|NULL", "x|x|plain"))
        << target;
  }
}

TEST(HttpTest, ASinkFramesAndSignsAndFailsRatherThanDrop) {
  WebService service;
  const auto insert = [&](const std::string& more) {
    return SqlSession().ErrorOf(Table("n INT", service.Url("/sink"), more) + "INSERT INTO t VALUES 1, 2, 3");
  };
  service.Append("trouble", "503\n");
  EXPECT_EQ(insert(", 'sink.batch.max-rows' = '2'"), "");
  EXPECT_EQ(insert(", 'sink.framing' = 'lines', 'hmac.secret' = 'key', 'hmac.prefix' = 'sha256='"), "");
  EXPECT_THAT(service.Read("received"),
              ElementsAre(R"("[{\"n\":1},{\"n\":2}]")", R"("[{\"n\":3}]")", R"("{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n")"));
  const Lines keys = Matches(service.Read("requests"), R"re("Idempotency-Key": "(\w+)")re");
  EXPECT_THAT(keys, ElementsAre(keys[0], keys[0], Not(keys[0]), Not(keys[0])));
  const std::string digest =
      RunToEnd({"openssl", "dgst", "-sha256", "-hmac", "key", "-r"}, {}, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n").output;
  EXPECT_THAT(service.Read("requests").back(), HasSubstr("\"X-Signature\": \"sha256=" + digest.substr(0, 64)));
  service.Append("trouble", "422\n");
  EXPECT_THAT(insert(""), HasSubstr("is answered with 422"));
}

TEST(HttpTest, ASourceALookupAndASinkKeepTheirGuaranteesAcrossKills) {
  WebService service;
  TestCluster cluster;
  for (int id = 0; id < 150; ++id) service.Append("records", fmt::format("{{\"id\":\"{0}\",\"name\":\"{0}\"}}\n", id));
  const Finished submitted =
      cluster.Run({"sql", "-e",
                   kFastCheckpoints + FilesTable(cluster.folder()) +
                       Table("id STRING, now AS PROCTIME()", service.Url("/link"),
                             ", 'paging' = 'link', 'poll-interval' = '50 ms', 'requests-per-second' = '20'") +
                       fmt::format(R"(
        CREATE TABLE names (id STRING, name BIGINT) WITH ('connector' = 'http', 'format' = 'json', 'url' = '{}');
        CREATE TABLE posts (n BIGINT) WITH ('connector' = 'http', 'format' = 'json', 'url' = '{}');
        CREATE VIEW named AS SELECT name FROM t JOIN names FOR SYSTEM_TIME AS OF now ON names.id = t.id;
        EXECUTE STATEMENT SET BEGIN INSERT INTO files SELECT * FROM named; INSERT INTO posts SELECT * FROM named; END)",
                                   service.Url("/items/{id}?key=sesame"), service.Url("/sink", "me:sesame@"))});
  ASSERT_THAT(submitted.errors, HasSubstr("its delivery is at least once"));
  const std::string job = LinesOf(submitted.output).back();
  AwaitLines(cluster.folder(), 1);
  service.Kill();
  cluster.Await(job, "it retries", [](const auto& status) { return Counter(status, "http_retries") > 0; });
  EXPECT_THAT(cluster.Run({"status", job}).output + cluster.Status(job).DebugString() +
                  cluster.job_manager().process->errors() + cluster.worker(0).process->errors() +
                  HttpGet(cluster.worker(0).http_port, "/metrics"),
              AllOf(HasSubstr("last retry"), Not(HasSubstr("sesame"))));
  service.Start();
  cluster.AwaitCheckpoint(job);
  cluster.AddWorker();
  cluster.KillWorker(0);
  cluster.KillWorker(1);
  AwaitRestart(cluster, job);
  AwaitLines(cluster.folder(), 150);
  ASSERT_EQ(cluster.Run({"stop", job}).status, 0);
  EXPECT_EQ(LinesIn(cluster.folder()), Sorted(Numbers(0, 150)));
  EXPECT_EQ(Distinct(Matches(service.Read("received"), R"(:(\d+))")), Sorted(Numbers(0, 150)));
}

}  // namespace
}  // namespace millrace::testing
