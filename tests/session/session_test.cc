#include "jobmanager/sql/session.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/storage/key_value_store.h"
#include "tests/support/sql.h"

namespace millrace {
namespace {

using Lines = std::vector<std::string>;

// Plans and runs no job. Gives the first column of the last statement's rows, or the error.
std::string Execute(Session& session, const std::string& script) {
  std::string text;
  try {
    for (const StatementText& statement : SplitScript(script)) {
      const StatementOutcome outcome = session.Execute(statement, 1);
      text.clear();
      for (size_t row = 0; outcome.rows && row < outcome.rows->batch.rows; ++row) {
        text.append(outcome.rows->batch.columns[0]->text(row)) += ';';
      }
      for (const std::string& notice : outcome.notices) text += notice;
    }
  } catch (const Error& error) {
    text = (error.fault() == Fault::kUser ? "refused: " : "fault: ") + std::string(error.what());
  }
  return text;
}

std::string Repeated(int count, const std::string& separator, const std::function<std::string(int)>& part) {
  std::string text;
  for (int i = 0; i < count; ++i) text += (i == 0 ? "" : separator) + part(i);
  return text;
}

std::string Repeated(int count, const std::string& part) {
  return Repeated(count, "", [&](int) { return part; });
}

TEST(Session, TheCatalogOutlivesItsProcessAndAScriptCanBeRunAgain) {
  const std::string script = R"(
      CREATE DATABASE `a/b` COMMENT 'c' WITH ('k' = 'v');
      USE `a/b`;
      CREATE TABLE t (id INT COMMENT 'key', r ROW<x ARRAY<STRING>>, ts TIMESTAMP(3), twice AS id * 2,
          f STRING METADATA FROM 'file.name' VIRTUAL, WATERMARK FOR ts AS ts, PRIMARY KEY (id) NOT ENFORCED)
          PARTITIONED BY (id) WITH ('connector' = 'filesystem', 'path' = 'p', 'format' = 'json');
      CREATE VIEW v (n) AS SELECT twice FROM t;
      CREATE FUNCTION f AS 'g';
      CREATE TEMPORARY VIEW passing AS SELECT 1;
      CREATE TABLE dropped (a INT);
      DROP TABLE dropped;
      SHOW CREATE TABLE t)";
  KeyValueStore store;
  Session first(OpenCatalog(store));
  const std::string shown = Execute(first, script);
  EXPECT_TRUE(shown.starts_with("CREATE TABLE")) << shown;

  Session second(OpenCatalog(store));
  EXPECT_EQ(Execute(second, "SHOW TABLES FROM `a/b`"), "t;v;");
  EXPECT_EQ(Execute(second, "DESCRIBE `a/b`.v"), "n;");
  EXPECT_EQ(Execute(second, script), shown);
  EXPECT_EQ(Execute(second, shown), "");
}

TEST(Session, SettingsAreHonouredOrNoticed) {
  KeyValueStore store;
  Session session(OpenCatalog(store));
  session.Set("pipeline.name", "given");
  EXPECT_EQ(Execute(session, "SET pipeline.name = my job; SET 'table.exec.state.ttl' = '1 h'"), "");
  EXPECT_EQ(session.settings().at("pipeline.name"), "my job");
  EXPECT_NE(Execute(session, "SET 'state.backend.type' = 'rocksdb'").find("is ignored"), std::string::npos);
  EXPECT_NE(Execute(session, "SET 'paralelism.default' = '2'").find("'parallelism.default'"), std::string::npos);
  EXPECT_EQ(Execute(session, "RESET; SET"), "pipeline.name;");
  EXPECT_EQ(session.settings().at("pipeline.name"), "given");
}

TEST(Session, ScriptsAreCutAsPeopleSaveThem) {
  KeyValueStore store;
  Session session(OpenCatalog(store));
  const std::string error =
      Execute(session, "\uFEFF-- a; b\r\nSELECT ';' /* ; */;;\r\n\r\nSELECT\u00A01,\r\n  'é', nope\r\n");
  EXPECT_TRUE(error.starts_with("refused: line 5, column 8: there is no column 'nope'")) << error;
  EXPECT_EQ(Execute(session, "-- note\rSHOW DATABASES\r"), "default_database;");
}

TEST(Session, WhatIsPastALimitIsRefused) {
  const auto doubling = [](int i) {
    return fmt::format("q{} AS (SELECT * FROM q{} UNION ALL SELECT * FROM q{})", i + 1, i, i);
  };
  const std::string cases[] = {
      "SELECT " + Repeated(50'000, "(") + "1" + Repeated(50'000, ")"),
      "SELECT " + Repeated(50'000, "NOT ") + "TRUE",
      "SELECT " + Repeated(50'000, "CASE WHEN TRUE THEN ") + "1",
      "SELECT a" + Repeated(50'000, " + a") + " FROM t",
      "SELECT a" + Repeated(50'000, " IS NULL") + " FROM t GROUP BY a ORDER BY 1",
      "SELECT " + Repeated(100, "(") + "(a > 0)" + Repeated(100, " BETWEEN FALSE AND TRUE)") + " FROM t",
      "SELECT 1 FROM t" + Repeated(50'000, ", (SELECT 1)"),
      "SELECT 1" + Repeated(25'000, " UNION SELECT 1 EXCEPT SELECT 2"),
      "SELECT CAST(NULL AS INT" + Repeated(50'000, " ARRAY") + ")",
      "SELECT " + Repeated(150, "ARRAY[") + "a" + Repeated(150, "]") + " FROM t",
      "WITH q0 AS (TABLE t), " + Repeated(100, ", ", doubling) + " TABLE q100",
      "SELECT 1 FROM t GROUP BY CUBE (a" + Repeated(40, ", a") + ")",
      "SELECT 1 FROM t" + Repeated(40, " LEFT JOIN (SELECT 1) ON EXISTS (SELECT 1 FROM t") + Repeated(40, ")"),
      "SELECT '" + std::string(9 << 20, 'x') + "'",
  };
  KeyValueStore store;
  Session session(OpenCatalog(store));
  Execute(session, "CREATE TABLE t (a INT) WITH ('connector' = 'datagen')");
  for (const std::string& sql : cases) {
    const std::string error = Execute(session, sql);
    EXPECT_TRUE(error.starts_with("refused") &&
                (error.find("more than") != std::string::npos || error.find("the limit") != std::string::npos))
        << sql.substr(0, 60) << ": " << error;
  }
}

TEST(Session, WideAndLongStatementsRun) {
  testing::SqlSession session;
  const auto column = [](int i) { return fmt::format("c{}", i); };
  session.Run("CREATE VIEW wide AS SELECT " +
              Repeated(2000, ", ", [](int i) { return fmt::format("a + {0} AS c{0}", i); }) +
              " FROM (VALUES (1), (200000)) AS t (a)");
  EXPECT_EQ(session
                .Run("SELECT c1999 FROM (SELECT * FROM wide GROUP BY " + Repeated(2000, ", ", column) +
                     ") WHERE c0 IN (" + Repeated(100'000, ", ", [](int i) { return std::to_string(i); }) + ")")
                .Lines(),
            Lines{"2000"});
  EXPECT_EQ(session.Run("SELECT c0" + Repeated(900, " + c0") + " FROM wide WHERE c0 = 1").Lines(), Lines{"901"});
}

// Shuffled and damaged statements are planned or refused, and never a fault.
TEST(Session, DamagedStatementsAreRefused) {
  const std::string_view seeds[] = {
      "SELECT k , SUM ( n ) FILTER ( WHERE n > 1 ) , GROUPING ( k ) FROM t GROUP BY ROLLUP ( k , n ) HAVING COUNT ( * "
      ") > 1",
      "SELECT n , ( SELECT MAX ( u . n ) FROM t u WHERE u . k = t . k ) FROM t WHERE n NOT IN ( SELECT n FROM t ) "
      "LIMIT 1",
      "SELECT * FROM TABLE ( HOP ( TABLE t , DESCRIPTOR ( ts ) , INTERVAL '1' HOUR , INTERVAL '2' HOUR ) ) ORDER BY ts",
      "SELECT LAG ( n , 1 , 0 ) OVER ( PARTITION BY k ORDER BY ts ) , CASE n WHEN 1 THEN NULL END FROM t , UNNEST ( a "
      ") x",
      "SELECT * FROM t MATCH_RECOGNIZE ( ORDER BY ts MEASURES LAST ( A . n , 1 ) AS m PATTERN ( A + B ) DEFINE B AS n "
      "> 1 )",
      "WITH w AS ( VALUES ( 1 , 'a' ) ) SELECT * FROM t FULL JOIN w AS v ( n , k ) USING ( n ) UNION TABLE t",
  };
  std::vector<std::vector<std::string>> statements;
  for (const std::string_view seed : seeds) statements.push_back(Split(seed, ' '));
  KeyValueStore store;
  Session session(OpenCatalog(store));
  Execute(session,
          "CREATE TABLE t (k STRING, n INT, a ARRAY<INT>, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = "
          "'datagen')");
  std::mt19937 random(7);
  for (int round = 0; round < 20'000; ++round) {
    std::vector<std::string> words = statements[random() % statements.size()];
    const std::vector<std::string>& donor = statements[random() % statements.size()];
    for (size_t edits = 1 + random() % 2; edits > 0; --edits) {
      words[random() % words.size()] = random() % 4 == 0 ? "" : donor[random() % donor.size()];
    }
    const std::string sql = Join(words, " ");
    const std::string outcome = Execute(session, sql);
    ASSERT_FALSE(outcome.starts_with("fault")) << sql << ": " << outcome;
  }
}

}  // namespace
}  // namespace millrace
