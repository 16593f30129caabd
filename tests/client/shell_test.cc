#include <gmock/gmock.h>

#include "tests/client/terminal.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kTicks =
    "CREATE TABLE ticks (number INT, city AS ARRAY['東京', 'Quito'][number]) WITH ('connector' = 'datagen', "
    "'rows-per-second' = '200', 'fields.number.min' = '1', 'fields.number.max' = '2');";
const std::string kCounts = "SELECT city, COUNT(*) AS c FROM ticks GROUP BY city;";

int Occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class ShellTest : public ::testing::Test {
 protected:
  TemporaryFolder home_;
};

TEST_F(ShellTest, EditsAnyLineOfAStatementAndGoesOnAfterAnError) {
  Terminal terminal(home_.path(), {"sql"});
  terminal.Enter("SELECT 'a;' AS s, -- not the end;\r  40 + 1 AS n");
  terminal.Press({"Up", "Right", "Right", "Right", "DC"});
  terminal.Type("1");
  terminal.Press({"Down", "Down"});
  terminal.Type(", '日本' AS w;\r");
  EXPECT_THAT(terminal.Await(R"(1 row\nread 1 row in .*\nmillrace>$)"), HasSubstr("| a; | 42 | 日本 |"));

  terminal.Enter("SELEC 1; SELECT 'never' || 'run';");
  EXPECT_THAT(terminal.Await(R"(error: [^]*millrace>$)"), Not(HasSubstr("neverrun")));
  terminal.Type("SELECT 'dropped\r");
  terminal.Await("dropped$");
  terminal.Press({"C-c"});
  terminal.Enter("help");
  terminal.Await(R"(Ctrl-D +Leaves[^]*millrace>$)");
  terminal.Press({"C-d"});
  terminal.Await("exit status 0");
}

TEST_F(ShellTest, TakesPastedTabsAndLineBreaksAsText) {
  Terminal terminal(home_.path(), {"sql"});
  terminal.AwaitPrompt();
  terminal.Paste("SELECT ASCII('\t') AS tab;\r\nSELECT\tCHAR_LENGTH('" + std::string(5000, 'x') + "') AS n;\n");
  terminal.Press({"Enter"});
  terminal.Await(R"(\|   9 \|[^]*\| 5000 \|[^]*millrace>$)");
}

TEST_F(ShellTest, KeepsAPrivateHistoryWithoutSecrets) {
  {
    Terminal first(home_.path(), {"sql"});
    first.Enter("SELECT 'é' || 'ß'\r  AS `two lines`;");
    first.Await("éß");
    first.AwaitPrompt();
    first.Type("CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'password' = 'hunter2');\r");
    first.Await(R"(hunter2'\);\n[^]*millrace>$)");
    first.Press({"Up"});
    first.Await(R"(hunter2[^]*hunter2'\);$)");
    first.Press({"C-c"});
    first.AwaitPrompt();
    first.Type("quit\r");
    first.Await("exit status 0");
  }
  const std::string file = home_.path() + "/millrace/history";
  EXPECT_THAT(ReadFile(file), Not(HasSubstr("hunter2")));
  EXPECT_EQ(RunToEnd({"stat", "-c", "%a", file}).output, "600\n");
  Terminal second(home_.path(), {"sql"});
  second.AwaitPrompt();
  second.Press({"Up", "Up", "Enter"});
  second.Await(R"(\| two lines \|[^]*\| éß +\|)");
}

TEST_F(ShellTest, CompletesKeywordsNamesAndOptions) {
  Terminal terminal(home_.path(), {"sql"});
  terminal.Enter("CREA\t TABLE `my orders` (amount INT, amber INT) WITH ('conn\t = 'datag\t, 'number-o\t = '1');");
  EXPECT_THAT(terminal.Await("done"),
              HasSubstr("CREATE TABLE `my orders` (amount INT, amber INT) WITH ('connector' = 'datagen', "));
  terminal.AwaitPrompt();
  terminal.Type("select 1 from my\t where coales\t(am\t");
  EXPECT_THAT(terminal.Await("amber +amount"), HasSubstr("select 1 from `my orders` where coalesce(am"));
  terminal.Type("o\t, 1) is not null;\r");
  terminal.Await(R"(coalesce\(amount[^]*1 row)");
}

TEST_F(ShellTest, UpdatesATableInPlaceUntilControlC) {
  TestCluster cluster(1);
  Terminal terminal(home_.path(), {"sql", "--cluster", cluster.address()}, {{"MILLRACE_TOKEN", cluster.token()}});
  terminal.Enter(kTicks);
  terminal.Await("done");
  terminal.Enter(kCounts);
  terminal.Await(R"(\| 東京  \| +\d\d\d)");
  const std::string screen = terminal.Await(R"(\| Quito \| +\d\d\d[^]*2 rows\n.*rows read: )");
  EXPECT_EQ(Occurrences(screen, "| Quito"), 1) << screen;

  terminal.Press({"C-c", "C-c"});
  EXPECT_EQ(Occurrences(terminal.Await(R"(2 rows\ncancelled\n[^]*millrace>$)"), "| Quito"), 1);
  EXPECT_EQ(cluster.api().ListJobs({}).jobs(0).state(), proto::CANCELED);
  terminal.Enter("SELECT 6 * 7;");
  terminal.Await(" 42 ");
}

TEST_F(ShellTest, ALiveTableLargerThanTheScreenDoesNotScroll) {
  Terminal terminal(home_.path(), {"sql", "-e",
                                   "CREATE TABLE t (n INT) WITH ('connector' = 'datagen'); SELECT MOD(ABS(n), 100) AS "
                                   "k, COUNT(*), REPEAT('語', 80) FROM t GROUP BY MOD(ABS(n), 100)"});
  const std::string screen = terminal.Await(R"(17 rows of 100\n.*rows read: \d\d+,\d\d\d)");
  EXPECT_EQ(Occurrences(screen, "\n"), 22) << screen;
  terminal.Press({"C-c"});
  terminal.Await("exit status 130");
}

TEST_F(ShellTest, SaysWhyAQueryIsSilent) {
  Terminal terminal(home_.path(), {"sql"});
  terminal.Enter(kTicks + "SELECT city FROM ticks WHERE number > 2;");
  terminal.Await("rows and given none; none has passed its condition");
  terminal.Press({"C-c"});
  EXPECT_THAT(terminal.Await("cancelled"), Not(HasSubstr("given none")));
}

TEST_F(ShellTest, ABoundedJobShowsItsProgressAndThenASummary) {
  std::string lines;
  for (int line = 0; line < 300'000; ++line) lines += "1234567\n";
  WriteFile(home_.path() + "/in.csv", lines);
  Terminal terminal(home_.path(),
                    {"sql", "-D", "millrace.source.rows-per-second=75000", "-D", "parallelism.default=1", "-e",
                     "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');"
                     "CREATE TABLE v (n INT) WITH ('connector' = 'blackhole'); INSERT INTO v SELECT * FROM t"});
  terminal.Await(R"(^\[#+\.+\] \d+%, .*rows read: )");
  terminal.Await(R"(^job \w+ finished in .*; rows read: 300,000, written: 300,000\nexit status 0$)");
}

TEST_F(ShellTest, NoFormOfOutputDrivesTheTerminal) {
  const std::string value = "CHR(27) || ']2;taken' || CHR(7)";
  for (const char* form : {"table", "csv", "json", "changelog"}) {
    Terminal terminal(home_.path(), {"sql", "--output", form, "-e",
                                     "SELECT " + value + " AS `\033[2J`;" +
                                         "CREATE TABLE p (s STRING) WITH ('connector' = 'print');" +
                                         "INSERT INTO p SELECT " + value + "; SELECT CAST(" + value + " AS INT)"});
    EXPECT_EQ(Occurrences(terminal.Await("exit status 1"), "]2;taken"), 3) << terminal.Screen();
    EXPECT_THAT(terminal.Tmux({"display-message", "-p", "#{pane_title}"}), Not(HasSubstr("taken")));
  }
}

TEST_F(ShellTest, LeavesNoFileWhenItsTerminalCloses) {
  const auto files = [&] { return RunToEnd({"ls", "-A", home_.path()}).output; };
  {
    const Terminal terminal(home_.path(), {"sql"});
    terminal.AwaitPrompt();
    EXPECT_NE(files(), "");
  }
  WaitUntil("its temporary folder is gone", [&] { return files().empty(); });
}

TEST_F(ShellTest, AClosedPipeEndsASilentQueryAndAPrintSink) {
  const auto piped = [](const std::string& sql) {
    const Finished run = RunToEnd({"bash", "-c", R"(set -o pipefail; "$0" sql --output csv -e "$1" | head -n 1)",
                                   BuildPath("bin/millrace"), kTicks + sql});
    EXPECT_EQ(run.status, 0) << run.errors;
    return run;
  };
  const Finished silent = piped("SELECT city FROM ticks WHERE number > 2");
  EXPECT_EQ(silent.output + silent.errors, "city\n");
  const Finished printed =
      piped("CREATE TABLE p (n INT) WITH ('connector' = 'print'); INSERT INTO p SELECT 7 FROM ticks");
  EXPECT_THAT(printed.output, HasSubstr("+I[7]"));
  EXPECT_THAT(printed.errors, AllOf(Not(HasSubstr("error")), Not(HasSubstr("pipe"))));
}

}  // namespace
}  // namespace millrace::testing
