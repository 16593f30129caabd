#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>

#include <cmath>
#include <regex>
#include <set>

#include "common/metrics/metrics_page.h"
#include "tests/connectors/plugin_kit.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Prometheus with the shipped configuration, at a quicker pace and with the test's address for the JobManager.
class Prometheus {
 public:
  explicit Prometheus(TestCluster& cluster)
      : server_({"prometheus", "--config.file=" + Configure(cluster), "--storage.tsdb.path=" + folder_.path() + "/data",
                 fmt::format("--web.listen-address=127.0.0.1:{}", port_)}) {}

  // The values of an instant query.
  std::vector<double> Ask(const std::string& query) const {
    const Finished run = RunToEnd({"curl", "--silent", "--noproxy", "*", "--data-urlencode", "query=" + query,
                                   fmt::format("http://127.0.0.1:{}/api/v1/query", port_)});
    std::vector<double> values;
    if (!run.output.starts_with('{')) return values;
    const YAML::Node answer = YAML::Load(run.output);
    if (answer["error"]) throw std::runtime_error(query + ": " + answer["error"].Scalar());
    for (const auto& series : answer["data"]["result"]) values.push_back(std::stod(series["value"][1].Scalar()));
    return values;
  }
  void Await(const std::string& query) const {
    WaitUntil(query + " gives numbers", [&] {
      const std::vector<double> values = Ask(query);
      return std::ranges::any_of(values, [](double value) { return std::isfinite(value); });
    });
  }

 private:
  std::string Configure(TestCluster& cluster) const {
    const std::string path = folder_.path() + "/prometheus.yml";
    WriteFile(path,
              absl::StrReplaceAll(ReadFile(SourcePath("deploy/prometheus/prometheus.yml")),
                                  {{"jobmanager:8081", fmt::format("127.0.0.1:{}", cluster.job_manager().http_port)},
                                   {"interval: 5s", "interval: 500ms"},
                                   {"alerts.yml", SourcePath("deploy/prometheus/alerts.yml")}}));
    return path;
  }

  const TemporaryFolder folder_;
  const int port_ = FreePort();
  const Process server_;
};

std::set<std::string> MetricsNamedIn(const std::string& file) {
  const std::string text = ReadFile(SourcePath(file));
  const std::regex name(R"(\bmillrace_\w+)");
  return {std::sregex_token_iterator(text.begin(), text.end(), name), {}};
}

std::string BusyJob(const std::string& folder) {
  WriteFile(folder + "/names/1.csv", "1,one\n2,two\n");
  return fmt::format(R"(
    SET 'pipeline.name' = 'busy';
    SET 'execution.checkpointing.interval' = '300 ms';
    CREATE TABLE ticks (n BIGINT, ts TIMESTAMP_LTZ(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
      WITH ('connector' = 'datagen', 'rows-per-second' = '500', 'fields.n.min' = '2', 'fields.n.max' = '9999');
    CREATE TABLE factors (number BIGINT, factor BIGINT) WITH ('connector' = 'prime-factors');
    CREATE TABLE names (n INT, name STRING) WITH ('connector' = 'filesystem', 'path' = '{0}/names', 'format' = 'csv');
    CREATE TABLE copy LIKE names;
    CREATE TABLE counts (factor BIGINT, c BIGINT) WITH ('connector' = 'filesystem', 'path' = '{0}/out', 'format' = 'csv');
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO copy /*+ OPTIONS('path' = '{0}/copy') */ SELECT * FROM names;
      INSERT INTO counts SELECT factor, COUNT(*) FROM ticks JOIN factors FOR SYSTEM_TIME AS OF pt ON n = number
        GROUP BY factor, TUMBLE(ts, INTERVAL '1' SECOND);
    END)",
                     folder);
}

TEST(MonitoringTest, PrometheusFindsALaterWorkerAndAnswersEveryQueryOfTheDashboard) {
  TestCluster cluster(1);
  const Prometheus prometheus(cluster);
  const std::string plugin = ExamplePlugin("lookup.so");
  prometheus.Await(R"(sum(up{role="taskmanager"}) == 1)");
  cluster.AddWorker();
  const std::string job = cluster.Submit(BusyJob(cluster.folder()), {plugin});
  prometheus.Await(R"(sum(up{role="taskmanager"}) == 2)");

  int queries = 0;
  const YAML::Node dashboard = YAML::LoadFile(SourcePath("deploy/grafana/dashboards/millrace.json"));
  for (const auto& panel : dashboard["panels"]) {
    for (const auto& target : panel["targets"]) {
      prometheus.Await(
          absl::StrReplaceAll(target["expr"].Scalar(), {{"$job_name", "busy"}, {"$__rate_interval", "20s"}}));
      ++queries;
    }
  }
  EXPECT_GT(queries, 20);
  for (const char* file : {"deploy/prometheus/alerts.yml", "docs/operations.md"}) {
    for (const std::string& metric : MetricsNamedIn(file)) prometheus.Await("{__name__=~'" + metric + "(_count)?'}");
  }
  prometheus.Await("sum(millrace_read_bytes_total) == 12");
  prometheus.Await("sum(millrace_written_bytes_total{table='copy'}) == 12");
  prometheus.Await("sum(millrace_exchange_sent_bytes_total) > 0");
  // Each bound is in every series, so a sum over subtasks is a histogram too.
  EXPECT_EQ(prometheus.Ask("count_values('series', count by (le) (millrace_latency_seconds_bucket))").size(), 1);

  for (const int port : {cluster.job_manager().http_port, cluster.worker(0).http_port, cluster.worker(1).http_port}) {
    const Finished check = RunToEnd({"promtool", "check", "metrics"}, {}, HttpGet(port, "/metrics"));
    EXPECT_EQ(check.status, 0) << check.errors;
  }
  ASSERT_EQ(cluster.Run({"cancel", job}).status, 0);
  prometheus.Await("absent({job_name='busy'})");
}

TEST(MonitoringTest, AlertRulesPassTheirTests) {
  const std::string cases = "tests/operate/fixtures/alerts_test.yml";
  const Finished run = RunToEnd({"promtool", "test", "rules", SourcePath(cases)});
  EXPECT_EQ(run.status, 0) << run.output << run.errors;
  const YAML::Node alerts = YAML::LoadFile(SourcePath("deploy/prometheus/alerts.yml"));
  for (const auto& rule : alerts["groups"][0]["rules"]) {
    EXPECT_THAT(ReadFile(SourcePath(cases)), HasSubstr("alertname: " + rule["alert"].Scalar() + '\n'));
  }
}

TEST(MonitoringTest, NamesCannotForgeOrRepeatASeries) {
  MetricsPage page;
  const MetricsPage::Labels labels = {{"job_name", "a\"} 1\nforged{b=\"\\\033[2J\xff" + std::string(9999, 'x')}};
  page.Gauge("odd name", "Help.", labels, 1);
  page.Gauge("odd-name", "Help.", labels, 2);
  const std::string text = page.Text();
  EXPECT_EQ(std::ranges::count(text, '\n'), 3) << text;
  EXPECT_LT(text.size(), 500);
  EXPECT_THAT(text, Not(HasSubstr("\033")));
  const Finished check = RunToEnd({"promtool", "check", "metrics"}, {}, text);
  EXPECT_EQ(check.status, 0) << check.errors;
}

TEST(MonitoringTest, EveryLineOfAJsonLogIsOneEntry) {
  TestCluster cluster(0);
  cluster.KillJobManager();
  cluster.WrapDaemons({"env", "MILLRACE_JSON_LOGS=true"});
  cluster.StartJobManager();
  cluster.AddWorker();
  const std::string job = cluster.Submit(
      "CREATE TABLE t (n INT) WITH ('connector' = 'datagen'); CREATE TABLE v (n INT) WITH ('connector' = 'blackhole');"
      "INSERT INTO v SELECT CAST('\"}\n{forged\033[2J\u202e\u2028' || CAST(n AS STRING) AS INT) FROM t");
  ASSERT_EQ(cluster.AwaitEnd(job).state(), proto::FAILED);
  const Finished refused = RunMillrace({"jobmanager", "--json-logs", "--data-dir", cluster.job_manager().data_dir});

  const std::string log =
      cluster.job_manager().process->errors() + cluster.worker(0).process->errors() + refused.errors;
  const Finished parsed = RunToEnd({"python3", "-c", R"(
import datetime, json, sys
for line in sys.stdin.read().splitlines():
    entry = json.loads(line)
    assert datetime.datetime.fromisoformat(entry["time"]).tzinfo and entry["message"].isprintable(), entry
    print(entry["level"], entry["message"]))"},
                                   {{"PYTHONUTF8", "1"}}, log);
  ASSERT_EQ(parsed.status, 0) << parsed.errors << log;
  EXPECT_THAT(parsed.output, ::testing::ContainsRegex("warning job " + job + " has failed[^\n]*forged"));
  EXPECT_THAT(parsed.output, ::testing::ContainsRegex("\nerror [^\n]*in use by another"));
}

}  // namespace
}  // namespace millrace::testing
