#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "tests/connectors/plugin_kit.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// A script with its rows, joined by spaces; or, after "error: ", a part of its message.
struct Case {
  std::string script;
  std::string expected;
};

void RunCases(const std::vector<std::string>& plugins, const std::vector<Case>& cases,
              Disturbance disturbance = Disturbance::kNone) {
  constexpr std::string_view kError = "error: ";
  for (const auto& [script, expected] : cases) {
    SCOPED_TRACE(script);
    SqlSession sql({}, disturbance);
    for (const std::string& plugin : plugins) sql.AddPlugin(plugin);
    if (expected.starts_with(kError)) {
      EXPECT_THAT(sql.ErrorOf(script), HasSubstr(expected.substr(kError.size())));
    } else {
      EXPECT_EQ(Join(sql.Run(script).Lines(), " "), expected);
    }
  }
}

std::string Table(std::string_view columns, std::string_view connector, std::string_view options = "") {
  return fmt::format("CREATE TABLE t ({}) WITH ('connector' = '{}' {});", columns, connector, options);
}

// Joins the `values`, as column k, to table t.
std::string LookUp(std::string_view values, std::string_view select, std::string_view condition) {
  return fmt::format(
      "SELECT {} FROM (SELECT k, PROCTIME() AS now FROM (VALUES {}) AS v (k)) AS o LEFT JOIN t FOR SYSTEM_TIME AS OF "
      "o.now ON {}",
      select, values, condition);
}

TEST(PluginTest, WritesEveryTypeAndIsCheckedAgainstTheTable) {
  const auto select = [](std::string_view columns, std::string_view options = "") {
    return Table(columns, "every-type", options) + "SELECT * FROM t";
  };
  const std::string nested = Table("nested ROW<a ARRAY<INT>, m MAP<STRING, ARRAY<INT>>>", "every-type");
  RunCases(
      {ProbesPlugin()},
      {{select("flag BOOLEAN, NUMBER TINYINT, ratio FLOAT, price DECIMAL(4, 2), parsed DOUBLE"),
        "NULL|NULL|NULL|NULL|NULL TRUE|-100|0.1|-12.35|12.5"},
       {select("label STRING, blob BYTES, origin BIGINT METADATA"),
        "NULL|NULL|NULL longer than twelve bytes|x'ff01'|7"},
       {select("d DATE, t TIME(3), ts TIMESTAMP(6)"),
        "NULL|NULL|NULL 2024-02-29|01:02:03.456|1969-12-31 23:59:59.999999"},
       {nested + "SELECT CARDINALITY(t.nested.a), t.nested.a[20], t.nested.m FROM t", "NULL|NULL|NULL 20|19|{key=[]}"},
       {nested + "SELECT t.nested.m FROM t", "NULL {key=[]}"},
       {select("flag INT, label DATE"),
        "error: column 'flag' is INT, but connector 'every-type' needs BOOLEAN.\n  column 'label' is DATE"},
       {select("lable STRING"), "error: has no column 'lable'. Did you mean 'label'?"},
       {select("number TINYINT", ", 'number' = '128'"), "error: column 'number' is TINYINT: 128 is out of range"},
       {select("price DECIMAL(3, 2)"), "error: too many digits"},
       {select("blob STRING"), "error: is not UTF-8"},
       {select("flag BOOLEAN NOT NULL"), "error: column 'flag' is NOT NULL"},
       {select("nested ROW<a ARRAY<STRING>>"), "error: as another type than it has"},
       {Table("flag BOOLEAN", "every-type") + "INSERT INTO t VALUES (TRUE)", "error: cannot be written"}});
}

TEST(PluginTest, IsToldWhatTheQueryNeeds) {
  const std::string table = Table("n INT, told STRING", "pushdown");
  RunCases({ProbesPlugin()}, {{table + "SELECT told FROM t LIMIT 3", "no n, limit 3"},
                              {table + "SELECT told FROM t WHERE 4 < n AND n * n > 0 LIMIT 3", "n, limit -1, n>4"},
                              {table + "SELECT told FROM t WHERE n > 5", ""}});
}

TEST(PluginTest, KeysAndTombstonesPassThroughFormats) {
  for (const char* keys_in_values : {"true", "false"}) {
    const std::string table = Table("name STRING, c BIGINT, PRIMARY KEY (name) NOT ENFORCED", "topic",
                                    fmt::format(", 'key.format' = 'json', 'value.format' = 'csv', "
                                                "'value.csv.field-delimiter' = ';', 'keys-in-values' = '{}'",
                                                keys_in_values));
    RunCases({ProbesPlugin()},
             {{table + "INSERT INTO t SELECT k, COUNT(*) FROM (VALUES 'a', 'b', 'a', 'c', 'c', 'c') AS v (k) GROUP BY "
                       "k HAVING COUNT(*) < 3; SELECT * FROM t",
               "a|2 b|1"}},
             Disturbance::kRowByRow);
  }
}

TEST(PluginTest, LookupsAreCachedAndRetried) {
  const auto asked = [](std::string_view options, std::string_view values, std::string_view hint = "") {
    return Table("id INT, times INT", "asked", options) + LookUp(values, fmt::format("{} k, times", hint), "k = id");
  };
  const std::string cache = ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '2'";
  const std::string retry =
      "/*+ LOOKUP('table' = 't', 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', 'fixed-delay' = "
      "'1 ms', 'max-attempts' = '2') */";
  RunCases(
      {ProbesPlugin()},
      {{asked("", "1, 1, CAST(NULL AS INT)"), "NULL|NULL 1|1 1|2"},
       {asked(cache, "11, 12, 11, 13, 11, 12"), "11|1 11|1 11|1 12|1 12|2 13|1"},
       {asked(cache + ", 'lookup.partial-cache.expire-after-write' = '0 ms'", "21, 21"), "21|1 21|2"},
       {asked(cache + ", 'from' = '2'", "31, 31"), "31|NULL 31|NULL"},
       {asked(cache + ", 'from' = '2', 'lookup.partial-cache.cache-missing-key' = 'false'", "41, 41"), "41|NULL 41|2"},
       {asked(cache + ", 'from' = '3'", "51", retry), "51|3"},
       {asked(", 'from' = '4'", "61", retry), "61|NULL"},
       {asked(cache + ", 'from' = '2', 'login' = 'sesame'", "71, 71"), "71|2 71|2"}},
      Disturbance::kRowByRow);
  RunCases({ProbesPlugin()},
           {{asked("", "81, 82, 83, 81, 84"), "81|1 81|1 82|1 83|1 84|1"},
            {Table("id INT, times INT", "asked") + LookUp("1, 91", "k, times", "id = 91 AND times = k"), "1|1 91|NULL"},
            {Table("id INT, times INT", "asked") + LookUp("1", "k", "times = k"), "error: 'id'"},
            {"SET 'restart-strategy.type' = 'none';" +
                 asked(", 'from' = '9', 'login' = 'sesame', 'lookup.max-retries' = '0'", "101"),
             "error: the server refuses ******"}});
}

TEST(PluginTest, TheExamplesGiveTheirResults) {
  const TemporaryFolder folder;
  const auto sealed = [&](char key) {
    return Table("id INT, customer ROW<name STRING, tags ARRAY<STRING>>", "filesystem",
                 fmt::format(", 'path' = '{}', 'format' = 'aes-gcm', 'aes-gcm.format' = 'json', 'aes-gcm.key' = '{}='",
                             folder.path(), std::string(43, key)));
  };
  RunCases({ExamplePlugin("lookup.so"), ExamplePlugin("functions.so"), ExamplePlugin("aes_gcm.so")},
           {{Table("number BIGINT, factor BIGINT", "prime-factors") + LookUp("1, 12", "k, factor", "k = number"),
             "1|NULL 12|2 12|2 12|3"},
            {"CREATE FUNCTION hide AS 'mask'; SELECT hide(c, 2) FROM (VALUES '12-34', CAST(NULL AS STRING)) AS v (c)",
             "NULL **-34"},
            {"SELECT word, place FROM (VALUES ' to  be', '') AS v (line), LATERAL TABLE(words(line))", "be|2 to|1"},
            {sealed('A') + "INSERT INTO t VALUES (1, ROW('Ada', ARRAY['x', 'y'])); SELECT t.customer.tags, id FROM t",
             "[x, y]|1"},
            {sealed('Q') + "SELECT * FROM t", "error: 00:1: format 'aes-gcm': it is damaged, or has another key"},
            {sealed('Q') + "SELECT * FROM t /*+ OPTIONS('aes-gcm.json.ignore-parse-errors' = 'true') */", ""}});
  EXPECT_THAT(LinesIn(folder.path()).at(0), Not(HasSubstr("Ada")));
}

TEST(PluginTest, PythonSourcesAndLookups) {
  const TemporaryFolder folder;
  setenv("MILLRACE_SECRET_PROBE", "hidden", 1);
  RunCases({SourcePath("tests/connectors/fixtures/probes.py")},
           {{Table("price DECIMAL(3, 2), ts TIMESTAMP(0), blob BYTES, tags ARRAY<STRING>, wait INT, seen STRING",
                   "py-values", ", 'tags' = 'a; b'") +
                 "SELECT * FROM t",
             "1.50|2024-02-29 01:02:03|x'ff'|[a, b]|2000|NULL"},
            {Table("id INT, v STRING", "py-changes", ", 'format' = 'csv'") + "SELECT * FROM t", "1|new"},
            {"SET 'execution.checkpointing.interval' = '20 ms';" +
                 Table("id INT", "py-crashes", ", 'marker' = '" + folder.path() + "/crashed'") +
                 "SELECT COUNT(*), SUM(id) FROM t",
             "100|4950"},
            {Table("id INT", "py-crashes") + "SELECT * FROM t", "error: probes.py: row 50 is torn"},
            {Table("id STRING, idd INT", "py-crashes") + "SELECT * FROM t",
             "error: gives column 'id' as INT.\n  connector 'py-crashes' has no column 'idd'"},
            {Table("word STRING, n INT, letter STRING", "py-letters") +
                 LookUp("'abc', 'x\"y'", "k, letter", "word = k AND n = 2"),
             "abc|a abc|b x\"y|\" x\"y|x"}});
  EXPECT_EQ(ReadFile(folder.path() + "/crashed"), "");
}

TEST(PluginTest, ARefusedPluginIsNamedWithTheCause) {
  const TemporaryFolder folder;
  const auto file = [&](const std::string& name, const std::string& content) {
    WriteFile(folder.path() + '/' + name, content);
    return folder.path() + '/' + name;
  };
  const auto library = [&](const std::string& name, const std::string& code) {
    return CompilePlugin("c++", file("plugin.cc", code), folder.path() + '/' + name);
  };
  const auto add = [](const std::string& path) { return "ADD PLUGIN '" + path + "';"; };
  const std::string squares = ReadFile(ExamplePlugin("squares.py"));
  RunCases(
      {},
      {{"ADD JAR '" + file("kafka.jar", "PK\3\4") + "'", "error: kafka.jar is a Java archive"},
       {add(file("notes.txt", "hello")), "error: notes.txt is not a shared library"},
       {add(file("half.so", ReadFile(ProbesPlugin()).substr(0, 5000))), "error: half.so is cut short"},
       {add(library("bare.so", "")), "error: bare.so lacks the symbol millrace_plugin_version"},
       {add(library("future.so", "extern \"C\" int millrace_plugin_version() { return 99; }")),
        "error: future.so was built with version 99"},
       {add(library("loose.so", "extern int absent; int Use() { return absent; }")),
        "error: loose.so cannot be loaded: undefined symbol: absent"},
       {add(file("chatty.sh", "#!/bin/sh\necho hello")),
        "error: chatty.sh wrote a line that is not part of the protocol: hello"},
       {add(file("dead.sh", "#!/bin/sh\nexit 3")), "error: dead.sh ended before it had answered, with status 3"},
       {add(file("later.sh", "#!/bin/sh\necho '{\"protocol\":2}'")), "error: later.sh speaks version 2"},
       {add(file("one.py", squares)) + add(file("two.py", squares + '\n')),
        "error: connector 'squares' is offered twice: by "},
       {Table("id INT", "squares") + "SELECT * FROM t", "error: there is no connector 'squares'. The connectors are: "},
       {add(file("saved.py", "\xEF\xBB\xBF" + Join(Split(squares, '\n'), "\r\n"))) +
            Table("square INT", "squares", ", 'rows' = '3'") + "SELECT * FROM t",
        "0 1 4"}});
}

}  // namespace
}  // namespace millrace::testing
