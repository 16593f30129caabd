// What plans look like. Their results are checked by the .slt files.
#include <gtest/gtest.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/storage/key_value_store.h"
#include "jobmanager/checkpoints/restore_plan.h"
#include "jobmanager/sql/physical/planner.h"
#include "jobmanager/sql/session.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

constexpr char kTables[] = R"(
CREATE TABLE orders (id BIGINT, shop STRING, qty INT, note STRING, buyer ROW<name STRING, home ROW<city STRING, zip INT>>,
  ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
  WITH ('connector' = 'filesystem', 'path' = '/data/orders', 'format' = 'json');
CREATE TABLE shops (shop STRING, city STRING, stars INT)
  WITH ('connector' = 'filesystem', 'path' = '/data/shops', 'format' = 'csv');
CREATE TABLE cities (city STRING, country STRING)
  WITH ('connector' = 'filesystem', 'path' = '/data/cities', 'format' = 'csv');
CREATE TABLE stock (shop STRING, qty INT, PRIMARY KEY (shop) NOT ENFORCED)
  WITH ('connector' = 'filesystem', 'path' = '/data/stock', 'format' = 'debezium-json');
CREATE TABLE totals (shop STRING, n BIGINT, PRIMARY KEY (shop) NOT ENFORCED)
  WITH ('connector' = 'filesystem', 'path' = '/data/totals', 'format' = 'debezium-json');
CREATE TABLE log (shop STRING, n BIGINT) WITH ('connector' = 'filesystem', 'path' = '/data/log', 'format' = 'csv');
CREATE TABLE hole (shop STRING, n BIGINT) WITH ('connector' = 'blackhole');
CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen');
)";

proto::JobGraph PlanOf(const std::string& script) {
  KeyValueStore store;
  Session session(OpenCatalog(store));
  StatementOutcome outcome;
  for (const StatementText& statement : SplitScript(kTables + script)) outcome = session.Execute(statement, 2);
  return *outcome.job;
}

// The plan, or the refusal.
std::string Explained(const std::string& script) {
  try {
    return ExplainJob(PlanOf(script), 2);
  } catch (const Error& error) {
    return error.what();
  }
}

// `expected` has texts between bars. One that starts with ! must be absent.
void ExpectParts(const std::string& text, const std::string& expected, const std::string& script) {
  for (const std::string& part : Split(expected, '|')) {
    const bool absent = part.starts_with('!');
    EXPECT_EQ(text.find(part.substr(absent)) == std::string::npos, absent) << part << '\n' << script << '\n' << text;
  }
}

TEST(Plans, HaveTheirShapes) {
  const std::string tumble = " FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) ";
  const std::pair<std::string, const char*> cases[] = {
      {"SELECT buyer.home.city FROM orders WHERE qty > 1 + 1",
       "read: qty, buyer.home.city\n|qty > 2|!watermark|parallelism 2|filesystem: /data/orders as json"},
      {"SELECT o.buyer.name FROM orders o JOIN shops s ON o.shop = s.shop",
       "read: shop, buyer.name\n|read: shop\n|grows without bound"},
      {"SELECT id FROM orders o, shops s WHERE o.shop = s.shop AND s.shop = 'a' AND qty > 2",
       "keys: shop = shop|where: qty > 2 AND shop = 'a'|!condition"},
      {"SELECT id FROM orders o, cities c, shops s WHERE o.shop = s.shop AND c.city = s.city",
       "keys: city = city|!gathered"},
      {"SELECT id FROM orders o LEFT JOIN shops s ON o.shop = s.shop WHERE stars > 1", "kind: INNER|!retractions"},
      {"SELECT id FROM orders o JOIN shops s ON o.shop = s.shop WHERE CAST(note AS INT) > 1",
       "condition: CAST(note AS INT) > 1"},
      {"SELECT a.note, b.qty FROM orders a JOIN orders b ON a.id = b.id", "#0 Source|!#1 Source|!#2 Source"},
      {"SELECT UUID() FROM shops UNION ALL SELECT UUID() FROM shops", "#1 Calc|#2 Calc"},
      {"CREATE TABLE mixed (kind INT, a TIMESTAMP(3), b TIMESTAMP(3), ts AS CASE kind WHEN 0 THEN a ELSE b END, "
       "WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen'); SELECT ts FROM mixed WHERE kind = 1",
       "read: kind, b\n|!CASE"},
      {"SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3", "rows: 3|!Stage 2"},
      {"SELECT n FROM ticks WHERE 1 = 0", "rows: 0|!Source"},
      {"SELECT shop, SUM(qty) FROM orders GROUP BY shop", "LocalGroupAggregate|hashed by (shop)"},
      {"SELECT o.shop, SUM(qty) FROM orders o JOIN shops s ON o.shop = s.shop GROUP BY o.shop", "!Local|!Stage 4"},
      {"SELECT s.shop, SUM(qty) FROM orders o LEFT JOIN shops s ON o.shop = s.shop GROUP BY s.shop", "Stage 4"},
      {"SELECT window_end, COUNT(*)" + tumble + "GROUP BY window_start, window_end",
       "TUMBLE of 1 min over ts|watermark: ts|!WindowTable|!without bound"},
      {"SELECT id" + tumble + "QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY qty) < 3",
       "WindowTopN [inserts]"},
      {"SELECT id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY pt) = 1",
       "Deduplicate [inserts]|!PROCTIME"},
      {"SELECT a.id FROM orders a JOIN orders b ON a.shop = b.shop AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL '1' "
       "HOUR",
       "IntervalJoin|from -1 h to -1 ms|!condition"},
      {"SELECT id, city FROM orders o JOIN shops FOR SYSTEM_TIME AS OF o.pt s ON o.shop = s.shop",
       "LookupJoin|!Stage 2"},
      {"SET 'table.exec.state.ttl' = '2 h'; SELECT /*+ STATE_TTL('s' = '1 d') */ id FROM orders o JOIN shops s ON "
       "o.shop = s.shop",
       "left state: expires after 2 h|right state: expires after 1 d"},
      {"SELECT shop, NOW() FROM stock", "RememberColumns"},
      {"SELECT shop FROM stock WHERE RAND() < 0.5", "RememberColumns"},
      {"INSERT INTO hole SELECT shop, COUNT(*) + UNIX_TIMESTAMP() FROM orders GROUP BY shop",
       "GroupAggregate [upserts]|!Remember"},
      {"INSERT INTO totals SELECT shop, COUNT(*) FROM orders GROUP BY shop", "!Materialize|!Stage 3"},
      {"INSERT INTO totals SELECT shop, qty FROM stock", "!Materialize"},
      {"INSERT INTO totals SELECT MAX(shop), id FROM orders GROUP BY id", "Materialize"},
      {"INSERT INTO totals SELECT s.shop, id FROM orders o JOIN stock s ON o.qty = s.qty", "Materialize"},
      {"INSERT INTO log SELECT shop, COUNT(*) FROM orders\nGROUP BY shop",
       "takes only inserts|an aggregate without a window|GROUP BY shop"},
      {"INSERT INTO log SELECT s.shop, id FROM orders o\nLEFT JOIN shops s ON o.shop = s.shop",
       "an outer join|LEFT JOIN"},
      {"SET 'execution.runtime-mode' = 'batch'; INSERT INTO log SELECT shop, COUNT(*) FROM stock GROUP BY shop",
       "NetChanges|Sink [inserts]|!without bound"},
      {"SET 'execution.runtime-mode' = 'batch'; SELECT n FROM ticks", "has no end"},
      {"SELECT n FROM ticks ORDER BY n", "needs a LIMIT"},
      {"CREATE VIEW v AS SELECT ts FROM orders o JOIN shops s ON o.shop = s.shop; SELECT * FROM TABLE(TUMBLE(TABLE v, "
       "DESCRIPTOR(ts), INTERVAL '1' DAY))",
       "needs a time attribute, and 'ts' is none"},
      {"SET 'millrace.dead-letter.table' = 'log'; SELECT id FROM orders", "may have only the columns kind, reason"},
  };
  for (const auto& [script, expected] : cases) ExpectParts(Explained(script), expected, script);
}

proto::Manifest SavepointOf(const proto::JobGraph& graph) {
  proto::Manifest savepoint;
  for (const proto::Node& node : graph.nodes()) {
    proto::NodeCheckpoint& saved = *savepoint.add_nodes();
    saved.set_fingerprint(node.fingerprint());
    saved.set_unfiltered_fingerprint(node.unfiltered_fingerprint());
    saved.set_name(node.name());
    saved.set_details(node.details());
    if (node.keeps_state() || node.has_source()) saved.add_subtasks()->add_files();
  }
  return savepoint;
}

TEST(Plans, KeepStateThroughEdits) {
  const std::string sum =
      "INSERT INTO hole SELECT buyer.home.city, SUM(id) FROM orders WHERE qty > 1 GROUP BY buyer.home.city;";
  const std::string refiltered =
      "INSERT INTO hole SELECT buyer.home.city, SUM(id) FROM orders WHERE note <> '' GROUP BY buyer.home.city";
  const std::string other = "INSERT INTO log SELECT buyer.name, buyer.home.zip FROM orders WHERE note = 'x';";
  const std::string of_stock = "INSERT INTO hole SELECT shop, COUNT(*) FROM stock WHERE qty > {} GROUP BY shop";
  const struct {
    std::string before;
    std::string after;
    const char* expected;
  } cases[] = {
      {sum, "EXECUTE STATEMENT SET BEGIN " + other + sum + " END",
       "keeps its offsets|GroupAggregate keeps its state\n|!empty|!dropped|accepted"},
      {sum,
       "INSERT INTO totals SELECT c, s + 1 FROM (SELECT c, SUM(i) AS s FROM (SELECT id AS i, buyer.home.city AS c, qty "
       "FROM orders) WHERE qty > 1 GROUP BY c)",
       "GroupAggregate keeps its state\n|accepted"},
      {sum, refiltered, "under a changed filter or table option, if|!dropped|refused: a filter before GroupAggregate"},
      {sum, "SET 'millrace.state-recovery.allow-changed-input' = 'true';" + refiltered,
       "under a changed filter or table option\n|accepted"},
      {sum, "INSERT INTO hole SELECT buyer.home.city, MAX(id) FROM orders WHERE qty > 1 GROUP BY buyer.home.city",
       "starts empty, if|The old GroupAggregate|refused: the savepoint has no state"},
      {sum, other, "keeps its offsets|is dropped, if|refused: nothing in this job takes"},
      {fmt::format(fmt::runtime(of_stock), 1),
       "SET 'millrace.state-recovery.allow-changed-input' = 'true';" + fmt::format(fmt::runtime(of_stock), 2),
       "starts empty|refused: the savepoint has no state"},
  };
  for (const auto& [before, after, expected] : cases) {
    const proto::Manifest savepoint = SavepointOf(PlanOf(before));
    const proto::JobGraph graph = PlanOf(after);
    const JobSettings settings(graph, true);
    std::string text = ExplainRestore(savepoint, graph, settings);
    try {
      FitSavepoint(savepoint, graph, settings);
      text += "accepted";
    } catch (const Error& error) {
      text += std::string("refused: ") + error.what();
    }
    ExpectParts(text, expected, after);
  }
}

}  // namespace
}  // namespace millrace
