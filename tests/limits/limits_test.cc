// Each limit of docs/limits.md, with the real program under caps on memory and processor time.
#include <gmock/gmock.h>

#include "tests/limits/scripts.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

class Limits : public ::testing::Test {
 protected:
  Finished Run(const std::string& script, const std::string& memory = "4g") const {
    const std::string path = folder_.path() + "/script.sql";
    WriteFile(path, kNumbers + ("SET 'parallelism.default' = '2';" + script));
    std::vector<std::string> command = UnderCaps();
    command.insert(command.end(),
                   {BuildPath("bin/millrace"), "sql", "--memory", memory, "--output", "csv", "-f", path});
    return RunToEnd(command);
  }

  void ExpectRefused(const std::string& script, const std::string& reason, const std::string& memory = "4g") const {
    const Finished run = Run(script, memory);
    EXPECT_EQ(run.status, 1) << script.substr(0, 200);
    EXPECT_THAT(run.errors.substr(0, 2000), HasSubstr(reason)) << script.substr(0, 200);
  }

  // For a query of one value.
  std::string ValueOf(const std::string& script) const {
    const Finished run = Run("SET 'execution.runtime-mode' = 'batch';" + script);
    EXPECT_EQ(run.status, 0) << run.errors.substr(0, 2000);
    const size_t start = run.output.find('\n') + 1;
    return run.output.substr(start, run.output.find_first_of("\r\n", start) - start);
  }

  // The table f.
  std::string File(const std::string& columns, const std::string& format, const std::string& content) const {
    WriteFile(folder_.path() + "/in", content);
    return "CREATE TABLE f (" + columns + ") WITH ('connector' = 'filesystem', 'path' = '" + folder_.path() +
           "/in', 'format' = '" + format + "');";
  }

  TemporaryFolder folder_;
};

TEST_F(Limits, SizeOfAStatement) {
  ExpectRefused("SELECT '" + std::string(8 << 20, 'x') + "'", "the limit is 8388608");
  ExpectRefused("SELECT 1 IN (" + Each("1", 500'000) + ")", "more than 1000000 tokens");
  ExpectRefused("SELECT " + Each("x", 20'001) + " FROM t", "more than 20000 columns");
  ExpectRefused("SELECT 1 FROM t GROUP BY CUBE(" + Each("x + #", 64) + ")", "more than 4096 grouping sets");
  ExpectRefused(
      "SELECT * FROM (SELECT x, PROCTIME() p FROM t) MATCH_RECOGNIZE (ORDER BY p MEASURES A.x AS y PATTERN (" +
          Each("B#?", 50'000, " ") + " A) DEFINE A AS x > 0)",
      "more than 1000 elements");
  if (IsSanitized()) return;
  ExpectRefused("SELECT REPEAT('x', 200000000) < s FROM t", "plan, with its constants, is larger than");
}

TEST_F(Limits, Nesting) {
  for (const char* pattern : {"(@)", "NOT @", "- @", "ARRAY[@]", "CASE WHEN TRUE THEN @ END", "(SELECT @)"}) {
    ExpectRefused("SELECT " + Nested(pattern, 20'000, "x") + " FROM t", "nested more than 200 levels");
  }
  for (const char* link : {" + x", "[1]", ".a", " IS NULL", " FROM t UNION SELECT 1 UNION ALL SELECT x"}) {
    ExpectRefused("SELECT x" + Each(link, 50'000, "") + " FROM t", "more than 1000 operations");
  }
  ExpectRefused("SELECT 1 FROM " + Each("t a#", 50'000), "more than 1000 operations");
  ExpectRefused(Stacked("SELECT x + 1 AS x FROM @", 10'000), "more than 1000 operations");
  ExpectRefused("SELECT CAST(NULL AS INT" + Each(" ARRAY", 50'000, "") + ")", "nested more than 25 levels");
  ExpectRefused(Stacked("SELECT ARRAY[x] AS x FROM @", 30), "nested more than 25 levels");
}

TEST_F(Limits, ShortTextThatDoubles) {
  ExpectRefused(Stacked("SELECT * FROM @ UNION ALL SELECT * FROM @", 60), "more than 10000 tables");
  ExpectRefused(Stacked("SELECT *, * FROM @", 60), "more than 20000 columns");
  ExpectRefused(Stacked("SELECT ROW(x, x, x, x, x, x) AS x FROM @", 20), "more than 100000 fields");
  ExpectRefused("SELECT " + Nested("(@ BETWEEN TRUE AND (x > 1))", 60, "(x > 0)") + " FROM t", "2000000 parts");
}

TEST_F(Limits, Parallelism) {
  ExpectRefused("SET 'parallelism.default' = '257'; SELECT 1", "from 1 to 256");
  ExpectRefused("SET 'parallelism.default' = '256';" +
                    Each("SELECT MAX(x + #) FROM t WHERE x > # GROUP BY s", 100, " UNION ALL "),
                "more than 8192 tasks");
  if (IsSanitized()) return;
  ExpectRefused(
      "SET 'parallelism.default' = '256';" + Each("SELECT MAX(x + #) FROM t WHERE x > # GROUP BY s", 10, " UNION ALL "),
      "more than 500000 channels");
}

TEST_F(Limits, RecordsAndValues) {
  const std::string text(65 << 20, 'x');
  ExpectRefused(File("a STRING", "csv", text) + "SELECT * FROM f", "longer than the limit of 64 MiB");
  ExpectRefused(File("a STRING", "json", "{\"a\":\"" + text + "\"}") + "SELECT * FROM f", "limit of 64 MiB");
  ExpectRefused(File("a STRING", "json", "{\"a\":" + std::string(1'000'000, '[') + "}") + "SELECT * FROM f",
                "nested more than 1000 deep");
  for (const char* call : {"REPEAT(s, 2000000000)", "LPAD(s, 2000000000, 'x')", "CAST(s AS CHAR(2000000000))",
                           "REPLACE(REPEAT(s, 1000000), s, REPEAT(s, 1000000))"}) {
    ExpectRefused("SELECT " + std::string(call) + " FROM t", "longer than 256 MiB");
  }
  ExpectRefused("SELECT REPEAT(s, 70000000) FROM t WHERE x = 1", "a row is larger than the limit of 64 MiB");
}

TEST_F(Limits, WorkingMemory) {
  if (IsSanitized()) GTEST_SKIP() << "the sanitizers have their own allocator";
  ExpectRefused("SELECT " + Each("REPEAT('x', 200000000 + #)", 100), "planning the statement needs more memory");
  ExpectRefused(Stacked("SELECT s || s AS s FROM @", 40, "SELECT CHAR_LENGTH(s) FROM @"),
                "computing one batch of rows needs more memory", "64m");
  ExpectRefused(
      File("a ARRAY<ROW<" + Each("c# STRING", 1000) + ">>", "json", "{\"a\":[" + Each("{}", 1'000'000) + "]}") +
          "SELECT * FROM f",
      "reading one batch of records needs more memory", "64m");
  ExpectRefused(
      "CREATE TABLE g (a " + Nested("ARRAY<@>", 24, "INT") + ") WITH ('connector' = 'datagen'); SELECT * FROM g",
      "reading one batch of records needs more memory", "64m");
}

TEST_F(Limits, TenTimesTheUsualIsAccepted) {
  EXPECT_EQ(ValueOf("SELECT COUNT(*) FROM t WHERE x IN (" + Each("#0", 100'000) + ")"), "100");
  EXPECT_EQ(ValueOf("SELECT COUNT(*) FROM t WHERE " + Each("x = #0", 10'000, " OR ")), "100");
  EXPECT_EQ(ValueOf("SELECT SUM(x) FROM (" + Each("SELECT # AS x", 10'000, " UNION ALL ") + ")"), "49995000");
  EXPECT_EQ(ValueOf(File(Each("c# INT", 2000), "csv", Each("#", 2000, ",")) +
                    "SELECT SUM(c1999) FROM (SELECT DISTINCT * FROM f)"),
            "1999");
}

TEST_F(Limits, TheDeepestThatIsAcceptedFitsTheStack) {
  EXPECT_EQ(ValueOf("SELECT MAX(" + Each("x", 990, " + ") + ") FROM t"), "990000");
  EXPECT_EQ(ValueOf("SELECT MAX(" + Nested("ABS(@)", 190, "x") + ") FROM t"), "1000");
  EXPECT_EQ(ValueOf(Stacked("SELECT x + 1 AS x FROM @", 900, "SELECT MAX(x) FROM @")), "1900");
  EXPECT_EQ(
      ValueOf(File("a STRING", "json", "{\"a\":" + Nested("[@]", 990, "") + "}") + "SELECT CHAR_LENGTH(a) FROM f"),
      "1980");
}

}  // namespace
}  // namespace millrace::testing
