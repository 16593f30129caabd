#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::string kRows =
    "SELECT * FROM (VALUES (1, 'a,\"b\"'), (-20, '=1+1'), (3, CAST(NULL AS STRING)), (4, '日本')) AS t (n, s)";
const std::string kCounts = "SELECT s, COUNT(*) AS c FROM (VALUES ('a'), ('b'), ('a')) AS t (s) GROUP BY s";
const std::string kEndless = "CREATE TABLE t (n INT) WITH ('connector' = 'datagen'); SELECT * FROM t";

std::string Output(const std::string& form, const std::string& sql) {
  const Finished run = RunMillrace({"sql", "--output", form, "-D", "parallelism.default=1", "-e", sql});
  EXPECT_EQ(run.status, 0) << run.errors;
  return run.output;
}

TEST(SqlCommandTest, PrintsEachForm) {
  EXPECT_EQ(Output("table", kRows), R"(+-----+--------+
|   n | s      |
+-----+--------+
|   1 | a,"b"  |
| -20 | =1+1   |
|   3 | <NULL> |
|   4 | 日本   |
+-----+--------+
4 rows
)");
  EXPECT_EQ(Output("csv", kRows), "n,s\n1,\"a,\"\"b\"\"\"\n-20,\"'=1+1\"\n3,\n4,日本\n");
  EXPECT_EQ(Output("json",
                   "SELECT 1.50 AS d, TRUE AS b, ARRAY['x', NULL] AS a, MAP['k', ROW(1)] AS m, DATE '2024-02-29' AS t"),
            R"({"d":1.50,"b":true,"a":["x",null],"m":{"k":{"EXPR$0":1}},"t":"2024-02-29"})"
            "\n");
  EXPECT_EQ(Output("changelog", "SELECT 1 AS a, x'61' AS b"),
            R"json({"columns":[{"name":"a","type":"INT NOT NULL"},{"name":"b","type":"BINARY(1) NOT NULL"}]})json"
            "\n"
            R"({"op":"+I","row":["1","x'61'"]})"
            "\n");
}

TEST(SqlCommandTest, AnUpdatingQueryThatEndsShowsItsFinalTable) {
  EXPECT_EQ(Output("csv", kCounts), "s,c\na,2\nb,1\n");
}

TEST(SqlCommandTest, ValuesCannotDriveTheTerminal) {
  EXPECT_THAT(Output("table", "SELECT CHR(27) || '[2J' || CHR(10)"), HasSubstr(R"(| \u001b[2J\n |)"));
}

TEST(SqlCommandTest, ExitsWithTheKindOfFailure) {
  const Finished refused = RunMillrace({"sql", "-e", "SELECT 1;\nSELEC 2; SELECT 3"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, AllOf(HasSubstr("line 2"), HasSubstr("SELECT")));
  EXPECT_THAT(refused.output, AllOf(HasSubstr("1"), ::testing::Not(HasSubstr("3"))));
  EXPECT_EQ(RunMillrace({"sql", "--output", "xml"}).status, 2);
  EXPECT_EQ(RunMillrace({"sql", "-D", "key"}).status, 2);
  EXPECT_EQ(RunMillrace({"jobmanager"}).status, 2);
  EXPECT_THAT(RunMillrace({"sql"}, {}, std::string("\xff\xfeS\0", 4)).errors, HasSubstr("not UTF-8"));
}

TEST(SqlCommandTest, AnEndlessQueryEndsWithItsPipeOrASignalAndLeavesNoFile) {
  const TemporaryFolder temporary;
  const Finished piped = RunToEnd({"bash", "-c", R"(set -o pipefail; "$0" sql --output csv -e "$1" | head -n 1)",
                                   BuildPath("bin/millrace"), kEndless},
                                  {{"TMPDIR", temporary.path()}});
  EXPECT_EQ(piped.status, 0);
  EXPECT_EQ(piped.output + piped.errors, "n\n");

  Process interrupted({BuildPath("bin/millrace"), "sql", "-e", kEndless}, {{"TMPDIR", temporary.path()}});
  WaitUntil("rows come", [&] { return !interrupted.output().empty(); });
  interrupted.Signal(SIGINT);
  EXPECT_EQ(interrupted.Wait(), 128 + SIGINT);
  EXPECT_EQ(RunToEnd({"ls", "-A", temporary.path()}).output, "");
}

}  // namespace
}  // namespace millrace::testing
