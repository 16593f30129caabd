#include "common/base/error.h"
#include "common/base/text.h"
#include "tests/databases/test_database.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class CaptureTest : public DatabaseTest {
 protected:
  void CreateItems() {
    Execute({"CREATE TABLE items (id int PRIMARY KEY, name text)", "INSERT INTO items VALUES (1, 'a')"});
    LogOldRows("items");
  }
  std::string Items(const std::string& more = "") const {
    return "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, name STRING)" + Cdc("items", more) + "SELECT * FROM t";
  }
  // The script's refusal, whose statements are then run.
  std::string FixedRefusal(const std::string& script, const std::string& first_word) {
    const std::string error = RunningQuery(script).AwaitFailure();
    const size_t start = error.rfind(": " + first_word);
    if (start == std::string::npos) throw std::runtime_error("no fix in: " + error);
    for (const std::string& statement : Split(error.substr(start + 1, error.rfind(';') - start - 1), ';'))
      Execute({statement});
    return error;
  }
  // The log must give each row just as the snapshot did, or its retraction would match nothing.
  void ExpectLogAgreesWithSnapshot(const std::string& columns, const Lines& expected) {
    RunningQuery query("CREATE TABLE t (" + columns + ")" + Cdc("kinds") + "SELECT * FROM t");
    const size_t count = Query("SELECT id FROM kinds").size();
    query.AwaitChanges(count);
    for (size_t id = 1; id <= count; ++id) Execute({"DELETE FROM kinds WHERE id = " + std::to_string(id)});
    const Lines changes = query.AwaitChanges(2 * count);
    for (size_t i = 0; i < count; ++i) EXPECT_EQ(changes[count + i], "-D" + changes[i].substr(2));
    for (const std::string& part : expected) EXPECT_THAT(changes[0], HasSubstr(part));
  }
};
class PostgresCaptureTest : public CaptureTest {};
class MysqlCaptureTest : public CaptureTest {};

INSTANTIATE_TEST_SUITE_P(Databases, CaptureTest, ::testing::Values(Engine::kPostgres, Engine::kMariadb, Engine::kMysql),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, PostgresCaptureTest, ::testing::Values(Engine::kPostgres),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, MysqlCaptureTest, ::testing::Values(Engine::kMariadb, Engine::kMysql),
                         ::testing::PrintToStringParamName());

TEST_P(CaptureTest, TheSnapshotIsFollowedByCommittedChanges) {
  CreateItems();
  Execute({"CREATE TABLE other (id int)"});
  RunningQuery query(Items());
  query.AwaitChanges(1);
  Execute({"INSERT INTO other VALUES (1)", "BEGIN", "INSERT INTO items VALUES (9, 'never')", "ROLLBACK", "BEGIN",
           "UPDATE items SET name = NULL", "SAVEPOINT s", "DELETE FROM items", "ROLLBACK TO SAVEPOINT s", "COMMIT",
           "TRUNCATE other", "UPDATE items SET id = 2",
           is_postgres() ? "ALTER TABLE items ADD extra int" : "ALTER TABLE items ADD extra int FIRST",
           is_postgres() ? "SELECT pg_switch_wal()" : "FLUSH BINARY LOGS",
           "INSERT INTO items (id, name) VALUES (3, '')", "DELETE FROM items WHERE id = 2"});
  EXPECT_THAT(query.AwaitChanges(7),
              ElementsAre(R"(+I["1","a"])", R"(-U["1","a"])", R"(+U["1",null])", R"(-D["1",null])", R"(+I["2",null])",
                          R"(+I["3",""])", R"(-D["2",null])"));
  Execute({"ALTER TABLE items DROP name", "DELETE FROM items"});
  EXPECT_THAT(query.AwaitFailure(), HasSubstr("has no column 'name'"));
}

TEST_P(CaptureTest, SeveralTablesComeWithTheirMetadata) {
  Execute({"CREATE TABLE part_1 (id int PRIMARY KEY)", "CREATE TABLE part_2 (x int, id int PRIMARY KEY)",
           "CREATE TABLE part_10 (id int)", "INSERT INTO part_1 VALUES (1)", "INSERT INTO part_2 VALUES (0, 2)",
           "INSERT INTO part_10 VALUES (3)"});
  for (const char* table : {"part_1", "part_2"}) LogOldRows(table);
  RunningQuery query(
      "CREATE TABLE t (id INT, table_name STRING METADATA, database_name STRING METADATA, row_kind STRING METADATA, "
      "op_ts TIMESTAMP_LTZ(3) METADATA)" +
      Cdc("part_\\d", ", 'scan.read-changelog-as-append-only.enabled' = 'true'") +
      "SELECT CONCAT_WS(' ', row_kind, table_name, CAST(id AS STRING), CAST(YEAR(op_ts) > 1970 AS STRING)) FROM t "
      "WHERE database_name = '" +
      name_ + "'");
  query.AwaitChanges(2);
  Execute({"DELETE FROM part_10", "DELETE FROM part_2"});
  EXPECT_THAT(query.AwaitChanges(3),
              ElementsAre(R"(+I["+I part_1 1 FALSE"])", R"(+I["+I part_2 2 FALSE"])", R"(+I["-D part_2 2 TRUE"])"));
}

TEST_P(CaptureTest, ATruncateFailsTheJobUnlessItIsToBeIgnored) {
  CreateItems();
  RunningQuery strict(Items());
  strict.AwaitChanges(1);
  RunningQuery lenient(Items(", 'scan.unlogged-changes' = 'ignore'"));
  lenient.AwaitChanges(1);
  Execute({"TRUNCATE items", "INSERT INTO items VALUES (2, 'b')"});
  EXPECT_THAT(strict.AwaitFailure(), AllOf(HasSubstr("TRUNCATE"), HasSubstr("scan.unlogged-changes")));
  EXPECT_THAT(lenient.AwaitChanges(2), ElementsAre(R"(+I["1","a"])", R"(+I["2","b"])"));
}

TEST_P(CaptureTest, ADroppedTableFailsTheJob) {
  CreateItems();
  RunningQuery query(Items(is_postgres() ? ", 'heartbeat.interval.ms' = '10'" : ""));
  query.AwaitChanges(1);
  Execute({"DROP TABLE items", "CREATE TABLE items (id int PRIMARY KEY, name text)"});
  EXPECT_THAT(AsciiLower(query.AwaitFailure()), HasSubstr("drop"));
}

TEST_P(CaptureTest, ASnapshotAloneEndsAndTheLogAloneSkipsIt) {
  CreateItems();
  EXPECT_THAT(SqlSession().Run(Items(", 'scan.startup.mode' = 'snapshot'")).Lines(), ElementsAre("1|a"));
  RunningQuery query(Items(", 'scan.startup.mode' = 'latest-offset'"));
  int id = 1;
  WaitUntil("a change is captured", [&] {
    Execute({fmt::format("INSERT INTO items VALUES ({}, 'new')", ++id)});
    return !query.AwaitChanges(0).empty();
  });
  EXPECT_THAT(query.Changes()[0], HasSubstr("new"));
}

TEST_P(CaptureTest, WhatCannotBeCapturedIsRefused) {
  Execute({"CREATE TABLE items (id int NOT NULL, twice int GENERATED ALWAYS AS (2 * id) " +
           std::string(is_postgres() ? "STORED)" : "VIRTUAL)")});
  const auto refusal = [&](const std::string& columns, const std::string& table) {
    return RunningQuery("CREATE TABLE t (" + columns + ")" + Cdc(table) + "SELECT * FROM t").AwaitFailure();
  };
  EXPECT_THAT(refusal("id INT", "item"), HasSubstr("no table"));
  EXPECT_THAT(refusal("id DATE", "items"), HasSubstr("'id' has the wrong type"));
  EXPECT_THAT(refusal("twice INT", "items"), HasSubstr("is generated"));
  EXPECT_THAT(refusal("id INT", "items"), HasSubstr("chunk.key-column"));
}

TEST_P(CaptureTest, AServerThatKeepsNoLogIsRefusedWithTheFix) {
  if (GetParam() == Engine::kMysql) GTEST_SKIP() << "MySQL keeps one by default";
  DatabaseServer bare(GetParam(), true);
  UseServer(bare);
  CreateItems();
  EXPECT_THAT(RunningQuery("CREATE TABLE t (id INT)" + Replaced(Jdbc("items"), Url(), Url() + "?sslmode=require") +
                           "SELECT * FROM t")
                  .AwaitFailure(),
              ::testing::ContainsRegex("TLS|SSL"));
  if (!is_postgres()) {
    EXPECT_THAT(RunningQuery(Items()).AwaitFailure(), HasSubstr("log_bin"));
    return;
  }
  EXPECT_THAT(FixedRefusal(Items(), "ALTER SYSTEM"), HasSubstr("wal_level"));
  RestartServer();
  RunningQuery(Items()).AwaitChanges(1);
}

TEST_P(PostgresCaptureTest, EachRefusalGivesTheStatementThatFixesIt) {
  Execute({"CREATE TABLE items (id int PRIMARY KEY, name text)", "INSERT INTO items VALUES (1, 'a')",
           "CREATE USER reader"});
  const std::string script = Replaced(Items(), "'tester'", "'reader'");
  FixedRefusal(script, "ALTER ROLE");
  FixedRefusal(script, "GRANT SELECT");
  EXPECT_THAT(FixedRefusal(script, "ALTER TABLE"), HasSubstr("REPLICA IDENTITY FULL"));
  EXPECT_THAT(Query("SELECT pubname FROM pg_publication"), IsEmpty());
  FixedRefusal(script, "CREATE PUBLICATION");
  Execute({"ALTER PUBLICATION millrace_" + name_ + " SET (publish = 'insert')"});
  FixedRefusal(script, "ALTER PUBLICATION");
  RunningQuery(script).AwaitChanges(1);
  WaitUntil("a query has left no slot behind",
            [&] { return Query("SELECT 1 FROM pg_replication_slots WHERE database = current_database()").empty(); });
  Execute({"ALTER TABLE items ENABLE ROW LEVEL SECURITY"});
  EXPECT_THAT(RunningQuery(script).AwaitFailure(), HasSubstr("row-level security"));
  Execute({"DROP OWNED BY reader", "DROP USER reader"});
}

TEST_P(PostgresCaptureTest, EveryTypeComesAsInTheSnapshot) {
  Execute(
      {"CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN amount AS numeric(9, 2)",
       "CREATE TABLE kinds (id int PRIMARY KEY, b bool, f real, d float8, n amount, x bytea, dt date, t time, ts "
       "timestamp, "
       "tz timestamptz, u uuid, j jsonb, m mood, a text[], c char(3), i interval)",
       R"(INSERT INTO kinds VALUES (1, true, 1.2345678, 0.1::float8 + 0.2, -1.5, '\x00ff', '2024-02-29', '01:02:03.5', '2024-02-29 01:02:03.123456',
              '2024-02-29 01:02:03+02', gen_random_uuid(), '{"a":1}', 'glad', '{"a b",NULL}', 'é', '1 day'))",
       "INSERT INTO kinds (id) VALUES (2)"});
  LogOldRows("kinds");
  ExpectLogAgreesWithSnapshot(
      "id INT, b BOOLEAN, f FLOAT, d DOUBLE, n DECIMAL(9, 2), x BYTES, dt DATE, t TIME(3), ts TIMESTAMP(6), "
      "tz TIMESTAMP_LTZ(3), u STRING, j STRING, m STRING, a ARRAY<STRING>, c STRING, i STRING",
      {"1.2345678", "0.30000000000000004", "-1.50", "2024-02-29 01:02:03.123456", "2024-02-28 23:02:03", "glad"});
}

TEST_P(PostgresCaptureTest, ALongValueThatAnUpdateLeavesIsNeverLost) {
  Execute({"CREATE TABLE items (id int PRIMARY KEY, n int, name text)",
           "ALTER TABLE items ALTER name SET STORAGE EXTERNAL", "INSERT INTO items VALUES (1, 0, repeat('x', 9000))"});
  const auto script = [&](const std::string& mode, const std::string& columns) {
    return "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT, name STRING)" +
           Cdc("items", ", 'changelog-mode' = '" + mode + "'") + "SELECT " + columns + " FROM t";
  };
  RunningQuery without_it(script("upsert", "id, n"));
  without_it.AwaitChanges(1);
  RunningQuery by_key(script("upsert", "id, n, CHAR_LENGTH(name)"));
  by_key.AwaitChanges(1);
  Execute({"UPDATE items SET n = 1"});
  without_it.AwaitChanges(3);  // A key's changes in one batch would leave as one.
  Execute({"UPDATE items SET id = 2"});
  EXPECT_THAT(by_key.AwaitFailure(), AllOf(HasSubstr("long value in 'name'"), HasSubstr("REPLICA IDENTITY FULL")));
  EXPECT_THAT(without_it.AwaitChanges(5),
              ElementsAre(R"(+I["1","0"])", R"(-U["1","0"])", R"(+U["1","1"])", R"(-D["1","1"])", R"(+I["2","1"])"));

  LogOldRows("items");
  RunningQuery whole(script("all", "id, n, CHAR_LENGTH(name)"));
  whole.AwaitChanges(1);
  Execute({"UPDATE items SET n = 2"});
  EXPECT_EQ(whole.AwaitChanges(3).back(), R"(+U["2","2","9000"])");
  Execute({"ALTER TABLE items REPLICA IDENTITY DEFAULT", "DELETE FROM items"});
  EXPECT_THAT(whole.AwaitFailure(), HasSubstr("old rows were not logged"));
}

TEST_P(PostgresCaptureTest, PartitionsAndHeirsAreReadOnce) {
  Execute({"CREATE TABLE items (id int PRIMARY KEY, name text) PARTITION BY RANGE (id)",
           "CREATE TABLE items_low PARTITION OF items FOR VALUES FROM (0) TO (10)",
           "CREATE TABLE items_high PARTITION OF items DEFAULT",
           "CREATE TABLE items_old (id int PRIMARY KEY, name text)", "CREATE TABLE heir () INHERITS (items_old)",
           "INSERT INTO items VALUES (1, 'a')", "INSERT INTO items_old VALUES (2, 'b')",
           "INSERT INTO heir VALUES (3, 'c')"});
  const std::string script = Replaced(Items(), "'items'", "'items.*'");
  EXPECT_THAT(FixedRefusal(script, "ALTER TABLE"), HasSubstr("items_high"));
  LogOldRows("items_old");
  RunningQuery query(script);
  query.AwaitChanges(2);
  Execute({"DELETE FROM heir", "UPDATE items SET id = 11"});
  EXPECT_THAT(query.AwaitChanges(4),
              ElementsAre(R"(+I["1","a"])", R"(+I["2","b"])", R"(-D["1","a"])", R"(+I["11","a"])"));
}

TEST_P(PostgresCaptureTest, WhatAPartitionDoesNotLogFailsTheJob) {
  Execute({"CREATE TABLE items (id int PRIMARY KEY, name text) PARTITION BY RANGE (id)"});
  LogOldRows("items");
  const std::pair<std::string, std::string> cases[] = {{"TRUNCATE late", "TRUNCATE"},
                                                       {"DROP TABLE late", "dropped"},
                                                       {"ALTER TABLE items DETACH PARTITION late", "dropped"},
                                                       {"DELETE FROM late", R"("late" REPLICA IDENTITY FULL)"}};
  for (const auto& [statement, expected] : cases) {
    Execute({"DROP TABLE IF EXISTS early, late", "CREATE TABLE early PARTITION OF items FOR VALUES FROM (0) TO (10)",
             "INSERT INTO items VALUES (1, 'a')"});
    LogOldRows("early");
    RunningQuery query(Items(", 'heartbeat.interval.ms' = '10'"));
    query.AwaitChanges(1);
    Execute(
        {"CREATE TABLE late PARTITION OF items FOR VALUES FROM (10) TO (20)", "INSERT INTO items VALUES (11, 'b')"});
    EXPECT_EQ(query.AwaitChanges(2)[1], R"(+I["11","b"])");
    Execute({statement});
    EXPECT_THAT(query.AwaitFailure(), HasSubstr(expected));
  }
}

TEST_P(PostgresCaptureTest, ASlotsBacklogIsReadThroughItsOwnPublication) {
  CreateItems();
  Execute({"CREATE PUBLICATION earlier FOR TABLE items",
           "SELECT pg_create_logical_replication_slot('" + name_ + "', 'pgoutput')", "DELETE FROM items"});
  const std::string mode = ", 'scan.startup.mode' = 'committed-offset'";
  EXPECT_THAT(RunningQuery(Items(mode)).AwaitFailure(), HasSubstr("'publication.name'"));
  EXPECT_THAT(RunningQuery(Items(mode + ", 'publication.name' = 'earlier'")).AwaitChanges(1),
              ElementsAre(R"(-D["1","a"])"));
}

TEST_P(MysqlCaptureTest, EachRefusalGivesTheStatementThatFixesIt) {
  Execute({"CREATE TABLE items (id int PRIMARY KEY, name text) ENGINE = MyISAM", "INSERT INTO items VALUES (1, 'a')",
           "CREATE USER reader", "GRANT SELECT ON items TO reader",
           "SET GLOBAL binlog_row_metadata = MINIMAL, GLOBAL binlog_row_image = MINIMAL"});
  const std::string script = Replaced(Items(), "'tester'", "'reader'");
  EXPECT_THAT(FixedRefusal(script, "SET"), AllOf(HasSubstr("binlog_row_image"), HasSubstr("binlog_row_metadata")));
  FixedRefusal(script, "GRANT REPLICATION CLIENT");
  FixedRefusal(script, "ALTER TABLE");
  FixedRefusal(script, "GRANT REPLICATION SLAVE");
  if (GetParam() == Engine::kMysql) FixedRefusal(script, "GRANT LOCK TABLES");
  RunningQuery(script).AwaitChanges(1);
  RunningQuery wider(Replaced(script, "'items'", "'items.*'"));
  wider.AwaitChanges(1);
  Execute({"CREATE TABLE items_hidden LIKE items", "INSERT INTO items_hidden VALUES (2, 'b')"});
  EXPECT_THAT(wider.AwaitFailure(), HasSubstr("GRANT SELECT"));
  Execute({"CREATE TABLE parents (id int PRIMARY KEY)", "INSERT INTO parents VALUES (1)",
           "ALTER TABLE items ADD FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE"});
  EXPECT_THAT(RunningQuery(script).AwaitFailure(), HasSubstr("foreign key"));
  Execute({"DROP USER reader"});
}

TEST_P(MysqlCaptureTest, EveryTypeComesAsInTheSnapshot) {
  struct Kind {
    std::string type, declared, first, second;
  };
  std::vector<Kind> kinds = {
      {"year", "INT", "2024", "0"},
      {"bit(10)", "BYTES", "b'1000000001'", "0"},
      {"bit(1)", "BOOLEAN", "1", "0"},
      {"geometry", "BYTES", "ST_GeomFromText('POINT(1 2)')", "NULL"},
      {"tinyint", "TINYINT", "-128", "127"},
      {"smallint unsigned", "INT", "65535", "0"},
      {"mediumint", "INT", "-8388608", "8388607"},
      {"int unsigned", "BIGINT", "4294967295", "1"},
      {"bigint unsigned", "DECIMAL(20, 0)", "18446744073709551615", "1"},
      {"bigint", "BIGINT", "-9223372036854775808", "-1"},
      {"float", "FLOAT", "1.2345678", "-0.0"},
      {"double", "DOUBLE", "0.1e0 + 0.2e0", "-1e300"},
      {"decimal(30, 11)", "DECIMAL(30, 11)", "-1234567890123456789.01234567891", "0.5"},
      {"decimal(65, 30)", "STRING", "-0.000000000000000000000000000001", "1e34"},
      {"decimal(4, 4)", "STRING", "0.1234", "0"},
      {"date", "DATE", "'2024-02-29'", "'0000-00-00'"},
      {"time(3)", "STRING", "'-838:59:58.001'", "'-00:00:00.5'"},
      {"time(6)", "TIME(3)", "'23:59:59.999999'", "0"},
      {"time(1)", "STRING", "'-01:00:00.1'", "'100:00:00'"},
      {"datetime(5)", "TIMESTAMP(6)", "'9999-12-31 23:59:59.12345'", "'0000-00-00'"},
      {"timestamp(2) NULL", "TIMESTAMP_LTZ(3)", "'2024-02-29 01:02:03.45'", "0"},
      {"char(100)", "STRING", "'é😀 '", "''"},
      {"varchar(300) CHARSET latin1", "STRING", "'é€'", "'plain'"},
      {"text CHARSET gbk", "STRING", "'汉字'", "'plain'"},
      {"varchar(5) CHARSET utf16", "STRING", "'a😀'", "''"},
      {"binary(4)", "BYTES", "x'0100'", "''"},
      {"longblob", "BYTES", "REPEAT(x'ff', 70000)", "''"},
      {"enum('a', 'é') CHARSET latin1", "STRING", "'é'", "'a'"},
      {"set('a', 'b', 'c')", "ARRAY<STRING>", "'a,c'", "''"},
      {"json", "STRING",
       R"('{"b": [1, -70000, 5000000000, 18446744073709551615, true, null, {}], "a": "é\\u001f\\n\\"/", "d": [1.5, 1e15, 1e16, 1e-15, 1e-16, -0.0, 100.0, 1234567890123456.5]}')",
       "JSON_ARRAY(1.50, TIME '-01:02:03', DATE '2024-02-29', TIMESTAMP '2024-02-29 01:02:03.5', REPEAT('x', 70000), "
       "70000)"}};
  if (GetParam() == Engine::kMariadb) {
    kinds.push_back(
        {"uuid", "STRING", "'12345678-9abc-1def-8123-456789abcd00'", "'12345678-9abc-7def-8123-456789abcdef'"});
    kinds.push_back({"inet6", "STRING", "'2001:db8::'", "'::ffff:192.0.2.1'"});
    kinds.push_back({"inet4", "STRING", "'192.0.2.0'", "'0.0.0.0'"});
    kinds.push_back({"varchar(5) COLLATE utf8mb4_uca1400_ai_ci", "STRING", "'é'", "''"});
  }
  std::string types, declared, first, second;
  for (size_t i = 0; i < kinds.size(); ++i) {
    types += fmt::format(", c{} {}", i, kinds[i].type);
    declared += fmt::format(", c{} {}", i, kinds[i].declared);
    first += ", " + kinds[i].first;
    second += ", " + kinds[i].second;
  }
  Execute({"CREATE TABLE kinds (id int PRIMARY KEY" + types + ")",
           "INSERT INTO kinds VALUES (1" + first + "), (2" + second + ")", "INSERT INTO kinds (id) VALUES (3)"});
  ExpectLogAgreesWithSnapshot("id INT" + declared, {"18446744073709551615", "1.2345678", "-838:59:58.001",
                                                    "2024-02-29 01:02:03.45", "é€", "汉字", "a😀"});
}

TEST_P(MysqlCaptureTest, ChangesThatAreLoggedWithoutTheirRowsFailTheJob) {
  CreateItems();
  Execute({"CREATE TABLE plain (id int) ENGINE = MyISAM"});
  const std::pair<Lines, std::string> cases[] = {
      {{"SET binlog_format = STATEMENT", "/* why */ update IGNORE `items` SET name = 'b'"}, "update IGNORE"},
      {{"RENAME TABLE items TO old, old TO items"}, "RENAME"},
      {{"SET binlog_row_image = MINIMAL", "UPDATE items SET name = 'c'"}, "binlog_row_image"},
      {{"XA START 'x'", "UPDATE items SET name = 'd'", "XA END 'x'", "XA PREPARE 'x'", "XA ROLLBACK 'x'"},
       "XA transaction"},
      {{"BEGIN", "UPDATE items SET name = 'e'", "SAVEPOINT s", "DELETE FROM items", "INSERT INTO plain VALUES (1)",
        "ROLLBACK TO s", "COMMIT"},
       "rollback"},
      {{GetParam() == Engine::kMysql ? "SET binlog_transaction_compression = ON" : "SET GLOBAL log_bin_compress = ON",
        "UPDATE items SET name = REPEAT('f', 1000)",
        GetParam() == Engine::kMysql ? "DO 0" : "SET GLOBAL log_bin_compress = OFF"},
       "compressed"}};
  for (const auto& [statements, expected] : cases) {
    if (expected == "rollback" && GetParam() == Engine::kMysql) continue;  // It leaves those rows out of its log.
    RunningQuery query(Items());
    query.AwaitChanges(1);
    const auto writer = Connect();
    for (const std::string& statement : statements) writer->Run(statement);
    EXPECT_THAT(query.AwaitFailure(), HasSubstr(expected));
  }
}

TEST_P(MysqlCaptureTest, TheLogIsReadFromAGivenPlaceWithOrWithoutChecksums) {
  Execute({"FLUSH BINARY LOGS"});
  CreateItems();
  const Lines place =
      Split(Query(GetParam() == Engine::kMysql ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS").at(0), '|');
  Execute({"INSERT INTO items VALUES (2, 'b')", "SET GLOBAL binlog_checksum = NONE", "SET timestamp = 2100000000",
           "INSERT INTO items VALUES (3, 'c')", "SET GLOBAL binlog_checksum = CRC32", "SET timestamp = DEFAULT",
           "INSERT INTO items VALUES (4, 'd')"});
  const auto from = [&](const std::string& mode, const std::string& more) {
    return Items(", 'scan.startup.mode' = '" + mode + "'" + more);
  };
  const auto at = [&](const std::string& file) {
    return from("specific-offset",
                fmt::format(", 'scan.startup.specific-offset.file' = '{}', 'scan.startup.specific-offset.pos' = '{}'",
                            file, place[1]));
  };
  EXPECT_THAT(RunningQuery(at(place[0])).AwaitChanges(3),
              ElementsAre(R"(+I["2","b"])", R"(+I["3","c"])", R"(+I["4","d"])"));
  EXPECT_THAT(RunningQuery(at("binlog.999999")).AwaitFailure(), HasSubstr("no longer has"));
  // What earlier tests have logged is not for reading.
  WaitUntil("older files are purged", [&] {
    Execute({"PURGE BINARY LOGS TO '" + place[0] + "'"});
    return Query("SHOW BINARY LOGS")[0].starts_with(place[0]);
  });
  EXPECT_EQ(RunningQuery(from("earliest-offset", "")).AwaitChanges(4)[0], R"(+I["1","a"])");
  EXPECT_THAT(RunningQuery(from("timestamp", ", 'scan.startup.timestamp-millis' = '2100000000000'")).AwaitChanges(2),
              ElementsAre(R"(+I["3","c"])", R"(+I["4","d"])"));
}

}  // namespace
}  // namespace millrace::testing
