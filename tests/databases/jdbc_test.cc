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
using ::testing::Not;

class JdbcTest : public DatabaseTest {
 protected:
  static Lines Run(const std::string& script) { return SqlSession().Run(script).Lines(); }
  static std::string ErrorOf(const std::string& script) { return SqlSession().ErrorOf(script); }
};
class JdbcServerTest : public JdbcTest {};
class JdbcPostgresTest : public JdbcTest {};

INSTANTIATE_TEST_SUITE_P(Databases, JdbcTest,
                         ::testing::Values(Engine::kPostgres, Engine::kMariadb, Engine::kMysql, Engine::kSqlite),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, JdbcServerTest,
                         ::testing::Values(Engine::kPostgres, Engine::kMariadb, Engine::kMysql),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, JdbcPostgresTest, ::testing::Values(Engine::kPostgres),
                         ::testing::PrintToStringParamName());

TEST_P(JdbcTest, EveryTypeIsWrittenAndReadBack) {
  const std::string columns = is_postgres() ? "f real, x bytea, ts timestamp(6), tz timestamptz"
                              : is_mysql()  ? "f float, x blob, ts datetime(6), tz timestamp(3) NULL"
                                            : "f real, x blob, ts timestamp, tz timestamp";
  const std::string declared =
      " (id BIGINT, b BOOLEAN, d DOUBLE, n DECIMAL(12, 3), s STRING, dt DATE, t TIME(3), f FLOAT, x BYTES, "
      "ts TIMESTAMP(6), tz TIMESTAMP_LTZ(3)";
  const std::string rows = R"(
    SELECT * FROM (VALUES (CAST(-9223372036854775808 AS BIGINT), TRUE, 0.1E0 + 0.2E0, -123456789.125, U&'\0009tab\000A\005CN é😀''"',
      DATE '2024-02-29', TIME '23:59:58.123', CAST(1.2345678 AS FLOAT), x'00ff5c0a', TIMESTAMP '1969-12-31 23:59:59.999999',
      TO_TIMESTAMP_LTZ(1700000000123, 3)),
    (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (3, FALSE, -1E300, 0, '', DATE '1000-01-01', TIME '00:00:00', CAST(0 AS FLOAT), x'', TIMESTAMP '9999-12-31 00:00:00', NULL)))";
  const std::string zone = "SET 'table.local-time-zone' = 'America/New_York';";
  for (const std::string key : {"", ", PRIMARY KEY (id) NOT ENFORCED"}) {
    Execute({"DROP TABLE IF EXISTS kinds",
             "CREATE TABLE kinds (id bigint PRIMARY KEY, b boolean, d double precision, n decimal(12, 3), s text, dt "
             "date, t time(3), " +
                 columns + ")"});
    const std::string table = zone + "CREATE TABLE t" + declared + key + ")" + Jdbc("kinds");
    Run(table + "INSERT INTO t " + rows);
    EXPECT_EQ(Run(table + "SELECT * FROM t"), Run(zone + rows));
  }
  EXPECT_THAT(Query("SELECT s, dt FROM kinds WHERE id < 0"), ElementsAre("\ttab\n\\N é😀'\"|2024-02-29"));
  if (server_ != nullptr) {
    EXPECT_THAT(Query("SELECT tz FROM kinds WHERE id < 0"), ElementsAre(HasSubstr("2023-11-14 22:13:20.123")));
  }
}

TEST_P(JdbcTest, NamesAndValuesStayText) {
  const std::string table = Connect()->Quote("a\"`; DROP TABLE x; --");
  const std::string column = Connect()->Quote("b\" ?, `$1");
  Execute({fmt::format("CREATE TABLE {} ({} varchar(50) PRIMARY KEY, userId int)", table, column)});
  const std::string declared =
      "CREATE TABLE t (`b\" ?, ``$1` STRING PRIMARY KEY NOT ENFORCED, userId INT)" + Jdbc(table);
  const std::string hostile = R"('x'' OR ''1''=''1 \ {",} NULL')";
  Run(declared + "INSERT INTO t VALUES (" + hostile + ", 1), ('NULL', 2)");
  EXPECT_THAT(Run(declared + "SELECT userId FROM t WHERE `b\" ?, ``$1` = " + hostile), ElementsAre("1"));
  EXPECT_THAT(Run(declared + "SELECT userId FROM (SELECT k, PROCTIME() AS p FROM (VALUES (" + hostile +
                  "), ('NULL'), ('''')) v(k)) JOIN t FOR SYSTEM_TIME AS OF p ON k = `b\" ?, ``$1`"),
              ElementsAre("1", "2"));
}

TEST_P(JdbcTest, AMisfitIsNamedAtSubmission) {
  Execute({"CREATE TABLE people (id int, name text)"});
  const auto error = [&](const std::string& columns, const std::string& table, const std::string& statement) {
    return ErrorOf("CREATE TABLE t (" + columns + ")" + Jdbc(table) + statement);
  };
  EXPECT_THAT(error("id INT, name INT", "people", "SELECT * FROM t"),
              AllOf(HasSubstr("'name' has the wrong type"), HasSubstr("STRING")));
  EXPECT_THAT(error("id INT, nmae STRING", "people", "SELECT * FROM t"), HasSubstr("Did you mean 'name'?"));
  EXPECT_THAT(error("id INT", "nobody", "SELECT * FROM t"), HasSubstr("no table 'nobody'"));
  EXPECT_THAT(error("id INT PRIMARY KEY NOT ENFORCED", "people", "INSERT INTO t VALUES (1)"),
              HasSubstr("CREATE UNIQUE INDEX"));
  EXPECT_THAT(error("id BIGINT", "people", "INSERT INTO t SELECT COUNT(*) FROM (VALUES (1))"),
              HasSubstr("PRIMARY KEY"));
  EXPECT_THAT(ErrorOf("CREATE TABLE t (id INT)" + Jdbc("people", ", 'scan.cursor.column' = 'id'") + "SELECT * FROM t"),
              HasSubstr(server_ == nullptr ? "may be NULL" : "PRIMARY KEY"));
  if (is_mysql()) {
    Execute({"ALTER TABLE people ENGINE = MyISAM"});
    EXPECT_THAT(error("id INT", "people", "INSERT INTO t VALUES (1)"), HasSubstr("ENGINE = InnoDB"));
  }
  EXPECT_THAT(ErrorOf("CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED)" +
                      Jdbc("people", ", 'scan.cursor.column' = 'id'") + "SELECT * FROM t"),
              HasSubstr("may be NULL"));
}

TEST(JdbcUrlTest, AnotherDatabaseIsRefusedByName) {
  const std::string error = SqlSession().ErrorOf(
      "CREATE TABLE t (id INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:oracle:thin:scott/tiger@localhost:1521:x', "
      "'table-name' = 't'); SELECT * FROM t");
  EXPECT_THAT(error,
              AllOf(HasSubstr("'oracle' is not supported"), HasSubstr("debezium-json"), Not(HasSubstr("tiger"))));
}

TEST(JdbcUrlTest, PartsAndPropertiesAreRead) {
  const databases::Address address =
      databases::ParseJdbcUrl("jdbc:mysql://[::1]:3307/a%20b?user=u&password=p%26q&useSSL=true&cachePrepStmts=1");
  EXPECT_EQ(fmt::format("{} {} {} {}", address.ToString(), address.user, address.password, address.tls_mode),
            "::1:3307/a b u p&q require");
  for (const char* url : {"postgresql://h/d", "jdbc:postgresql://h:0/d", "jdbc:postgresql://h/d?sslmode=maybe",
                          "jdbc:sqlite:", "jdbc:mysql://h/d?trustCertificateKeyStoreUrl=x"}) {
    EXPECT_THROW(databases::ParseJdbcUrl(url), Error) << url;
  }
}

TEST_P(JdbcServerTest, APasswordIsUsedAndNeverShown) {
  Execute({"CREATE TABLE t (id int)", "INSERT INTO t VALUES (7)",
           is_postgres() ? "CREATE USER guest PASSWORD 'open-sesame'" : "CREATE USER guest IDENTIFIED BY 'open-sesame'",
           "GRANT SELECT, INSERT ON t TO guest"});
  const auto table = [&](const std::string& password) {
    return fmt::format(
        "CREATE TABLE t (id INT) WITH ('connector' = 'jdbc', 'table-name' = 't', 'url' = '{}?user=guest&password={}');",
        Url(), password);
  };
  EXPECT_THAT(Run(table("open-sesame") + "SELECT * FROM t"), ElementsAre("7"));
  for (const char* statement : {"EXPLAIN SELECT * FROM t", "SHOW CREATE TABLE t"})
    EXPECT_THAT(Run(table("open-sesame") + statement), ElementsAre(Not(HasSubstr("sesame"))));
  EXPECT_THAT(ErrorOf(table("shut-sesame") + "SELECT * FROM t"), AllOf(HasSubstr("guest"), Not(HasSubstr("sesame"))));
  EXPECT_THAT(ErrorOf(table("open-sesame") + "INSERT INTO t VALUES (1)"),
              AllOf(HasSubstr("CREATE TABLE"), HasSubstr("at-least-once")));
  Execute({is_postgres() ? "DROP OWNED BY guest" : "DO 0", "DROP USER guest"});
}

TEST_P(JdbcServerTest, TheServersCertificateIsChecked) {
  Execute({"CREATE TABLE t (id int)", "INSERT INTO t VALUES (7)"});
  const auto script = [&](const std::string& host, const std::string& authority) {
    return "CREATE TABLE t (id INT)" +
           Replaced(Jdbc("t"), Url(),
                    Replaced(Url(), "127.0.0.1", host) + "?sslmode=verify-full&sslrootcert=" + authority) +
           "SELECT * FROM t";
  };
  const std::string stranger =
      DatabaseServer::Shared(is_postgres() ? Engine::kMariadb : Engine::kPostgres)->certificate();
  EXPECT_THAT(Run(script("localhost", server_->certificate())), ElementsAre("7"));
  EXPECT_THAT(ErrorOf(script("localhost", stranger)), HasSubstr("certificate"));
  EXPECT_THAT(ErrorOf(script("127.0.0.1", server_->certificate())), HasSubstr("certificate"));
}

// Reading the row or the column that a query leaves out would divide by zero.
TEST_P(JdbcPostgresTest, ColumnsFiltersAndLimitsArePushedDown) {
  Execute({"CREATE VIEW v AS SELECT n AS id, 100 / (5 - n) AS share FROM " + Numbers(9)});
  const std::string table = "CREATE TABLE t (id INT, share INT)" + Jdbc("v");
  EXPECT_THAT(ErrorOf(table + "SELECT * FROM t"), HasSubstr("division by zero"));
  EXPECT_THAT(Run(table + "SELECT SUM(id) FROM t"), ElementsAre("45"));
  EXPECT_THAT(Run(table + "SELECT share FROM t WHERE id > 7"), ElementsAre("-25", "-33"));
  EXPECT_THAT(Run(table + "SELECT share FROM t LIMIT 2"), ElementsAre("25", "33"));
}

TEST_P(JdbcTest, APushedFilterKeepsWhatTheEnginesWould) {
  Execute({fmt::format("CREATE TABLE t (id int PRIMARY KEY, s varchar(9), n decimal(5, 2), ts {}(6))",
                       is_mysql() ? "datetime" : "timestamp"),
           "INSERT INTO t VALUES (1, 'a', 1.26, '2024-01-01 00:00:00.000900'), (2, 'A', 1.30, '2024-01-01 00:00:01'), "
           "(3, 'b ', NULL, NULL), (4, NULL, -1, '2023-01-01 00:00:00')"});
  for (const std::string condition :
       {"s = 'a'", "s > 'B'", "s <> 'a'", "s = 'é😀'", "s IS NULL", "n = 1.3", "n IS NOT NULL AND id <> 2",
        "id < 5000000000", "id > 1.5", "ts <= TIMESTAMP '2024-01-01 00:00:00'",
        "ts > TIMESTAMP '2023-06-01 00:00:00'"}) {
    const auto run = [&](const std::string& policy) {
      return Run("CREATE TABLE t (id INT, s STRING, n DECIMAL(4, 1), ts TIMESTAMP(3))" +
                 Jdbc("t", ", 'filter.handling.policy' = '" + policy + "'") + "SELECT id FROM t WHERE " + condition);
    };
    EXPECT_EQ(run("always"), run("never")) << condition;
  }
}

TEST_P(JdbcTest, ShardsAndRangesReadEachRowOnce) {
  Execute({"CREATE TABLE t (id int PRIMARY KEY, k bigint, s varchar(9))",
           "INSERT INTO t SELECT n, n - 11, 'x' FROM " + Numbers(21),
           "INSERT INTO t VALUES (30, NULL, NULL), (31, -9223372036854775808, 'y'), (32, 9223372036854775807, 'z')"});
  const auto read = [&](const std::string& options) {
    Lines lines = SqlSession({}, Disturbance::kParallel)
                      .Run("CREATE TABLE t (id INT, k BIGINT)" + Jdbc("t", options) + "SELECT * FROM t")
                      .Lines();
    std::ranges::sort(lines);
    return lines;
  };
  const auto ranges = [](const std::string& lowest, const std::string& highest) {
    return fmt::format(
        ", 'scan.partition.column' = 'k', 'scan.partition.num' = '4', 'scan.partition.lower-bound' = '{}', "
        "'scan.partition.upper-bound' = '{}'",
        lowest, highest);
  };
  EXPECT_EQ(read(", 'scan.shard.column' = 'k', 'scan.shard.num' = '4'"), Query("SELECT id, k FROM t"));
  if (server_ != nullptr) {
    EXPECT_EQ(read(", 'scan.shard.column' = 's'"), Query("SELECT id, k FROM t"));
  }
  EXPECT_EQ(read(ranges("-7", "7")), Query("SELECT id, k FROM t WHERE k BETWEEN -7 AND 7"));
  EXPECT_EQ(read(ranges("-9223372036854775808", "9223372036854775807")),
            Query("SELECT id, k FROM t WHERE k IS NOT NULL"));
}

TEST_P(JdbcTest, ALookupAnswersEachKeyOfABatch) {
  Execute({"CREATE TABLE t (a int, b varchar(9), v int)", "INSERT INTO t SELECT n, 'k', 2 * n FROM " + Numbers(600),
           "INSERT INTO t VALUES (5, 'k', -1), (5, 'other', -2), (NULL, 'k', -3)"});
  const std::string tables =
      "CREATE TABLE t (a BIGINT, b STRING, v INT)" + Jdbc("t", ", 'connection.pool.size' = '2'") +
      "CREATE TABLE s (n BIGINT, p AS PROCTIME()) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', "
      "'fields.n.start' = '1', 'fields.n.end' = '1000', 'rows-per-second' = '1000000');";
  EXPECT_THAT(Run(tables + "SELECT COUNT(*), COUNT(v), SUM(v), COUNT(*) FILTER (WHERE v = 2 * n) FROM s "
                           "LEFT JOIN t FOR SYSTEM_TIME AS OF p ON a = n AND b = 'k'"),
              ElementsAre("1001|601|360599|600"));
  EXPECT_THAT(Run(tables + "SELECT COUNT(*), COUNT(*) FILTER (WHERE v = 2 * (700 - n)) FROM s JOIN t FOR SYSTEM_TIME "
                           "AS OF p ON a = 700 - n"),
              ElementsAre("602|600"));
  EXPECT_THAT(Run(tables + "SELECT v FROM s JOIN t FOR SYSTEM_TIME AS OF p ON a = n * 4294967296 + 5"), IsEmpty());
}

TEST_P(JdbcPostgresTest, AKeyThatAColumnCannotHoldFindsNothing) {
  Execute({"CREATE TABLE t (u uuid, s text, v int)",
           "INSERT INTO t VALUES ('00000000-0000-0000-0000-00000000000a', 'a', 1)"});
  const std::string start =
      "CREATE TABLE t (u STRING, s STRING, v INT)" + Jdbc("t") +
      R"(SELECT v FROM (SELECT k, PROCTIME() AS p FROM (VALUES ('00000000-0000-0000-0000-00000000000a'), ('a'), (U&'a\0000')) v(k))
                               JOIN t FOR SYSTEM_TIME AS OF p ON k = )";
  EXPECT_THAT(Run(start + "u"), ElementsAre("1"));
  EXPECT_THAT(Run(start + "s"), ElementsAre("1"));
}

TEST_P(JdbcPostgresTest, ThePoolIsBoundedValidatedAndEmptiedWhenIdle) {
  Execute({"CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", "CREATE SEQUENCE checks"});
  const auto join = [&](const std::string& idle_time) {
    return "CREATE TABLE t (id INT)" +
           Jdbc("t",
                ", 'connection.pool.size' = '1', 'validation.query' = 'SELECT nextval(''checks'')', "
                "'connection.max.idle.time' = '" +
                    idle_time + "'") +
           "CREATE TABLE s (n INT, p AS PROCTIME()) WITH ('connector' = 'datagen', 'rows-per-second' = '1', "
           "'fields.n.min' = '1', 'fields.n.max' = '1');"
           "SET 'parallelism.default' = '2'; SELECT id FROM s JOIN t FOR SYSTEM_TIME AS OF p ON id = n";
  };
  const auto sessions = [&] {
    return Query(
               "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND "
               "backend_type = 'client backend'")
        .size();
  };
  {
    RunningQuery query(join("1 h"));
    WaitUntil("an idle connection is tested", [&] { return Query("SELECT is_called FROM checks") == Lines{"t"}; });
    EXPECT_EQ(sessions(), 1);
  }
  RunningQuery query(join("50 ms"));
  query.AwaitChanges(1);
  WaitUntil("the idle connection is closed", [&] { return sessions() == 0; });
}

TEST_P(JdbcTest, UpdatesAndDeletesReachTheirKeys) {
  Execute({"CREATE TABLE t (k int PRIMARY KEY, n bigint)"});
  for (const std::string guarantee : {"exactly-once", "at-least-once"}) {
    Execute({"DELETE FROM t"});
    SqlSession({}, Disturbance::kRowByRow)
        .Run("CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, n BIGINT)" +
             Jdbc("t", ", 'sink.delivery-guarantee' = '" + guarantee + "'") +
             "INSERT INTO t SELECT k, COUNT(*) FROM (VALUES (1), (2), (1), (3), (2), (1)) v(k) GROUP BY k HAVING "
             "COUNT(*) <> 2");
    EXPECT_THAT(Query("SELECT * FROM t"), ElementsAre("1|3", "3|1")) << guarantee;
  }
  EXPECT_THAT(Query("SELECT piece FROM millrace_staged_rows"), IsEmpty());
}

TEST_P(JdbcTest, DeletingAKeySparesOneThatTheDatabaseTakesForTheSame) {
  if (is_postgres())
    Execute({"CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"});
  Execute({fmt::format("CREATE TABLE t (k varchar(9) COLLATE {} PRIMARY KEY)",
                       is_mysql() ? "utf8mb4_general_ci" : "nocase")});
  SqlSession({}, Disturbance::kRowByRow)
      .Run("CREATE TABLE t (k STRING PRIMARY KEY NOT ENFORCED)" + Jdbc("t") +
           "INSERT INTO t SELECT k FROM (VALUES ('a'), ('a'), ('A')) v(k) GROUP BY k HAVING COUNT(*) = 1");
  EXPECT_THAT(Query("SELECT * FROM t"), ElementsAre("A"));
}

TEST_P(JdbcTest, ARowThatTheDatabaseRefusesFailsTheJobAndShowsNone) {
  Execute({"CREATE TABLE t (id int NOT NULL)"});
  EXPECT_THAT(AsciiLower(ErrorOf("CREATE TABLE t (id INT)" + Jdbc("t") + "INSERT INTO t VALUES (1), (NULL)")),
              HasSubstr("null"));
  EXPECT_THAT(Query("SELECT * FROM t"), IsEmpty());
}

// Many rows go in COPY's binary format, and few as text.
TEST_P(JdbcPostgresTest, ManyRowsAreStoredJustAsFewAre) {
  Execute(
      {"CREATE TABLE many (id int2, b bool, i int4, l int8, f real, d float8, n numeric(20, 3), any_n numeric, "
       "s varchar(40), j jsonb, dt date, ts timestamp(2), tz timestamptz)",
       R"(CREATE VIEW v AS SELECT n AS id, n % 2 = 0 AS b, nullif(n % 7, 0) * -300000000 AS i, n::int8 << 50 AS l,
              (n / 7.0)::real AS f, CASE n WHEN 5 THEN 'NaN' ELSE -n / 3e0::float8 END AS d,
              round((n - 1000) * 10.0 ^ (n % 15 - 6), 5) AS n, round(n ^ 3 / 7.0)::numeric AS any_n,
              repeat(e'é\t\\N\n', n % 5) AS s, to_jsonb(e'\\' || n) AS j, date '2000-01-01' + (n - 1000) * 300 AS dt,
              timestamp '2000-01-01' + (n - 1000) * interval '99 days 1.234567 s' AS ts,
              timestamptz '1970-01-01' + n * interval '1.000001 s' AS tz FROM )" +
           Numbers(2000),
       "CREATE TABLE few (LIKE many)"});
  const std::string columns =
      " (id INT, b BOOLEAN, i INT, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(22, 5), any_n DECIMAL(20, 0), s STRING, "
      "j STRING, dt DATE, ts TIMESTAMP(9), tz TIMESTAMP_LTZ(6))";
  const std::string tables =
      "CREATE TABLE v" + columns + Jdbc("v") + "CREATE TABLE many" + columns + Jdbc("many") + "CREATE TABLE few" +
      columns + Jdbc("few", ", 'sink.delivery-guarantee' = 'at-least-once', 'sink.buffer-flush.max-rows' = '50'");
  // Only the server rounds nanoseconds, so the rows from that one on go as text.
  const std::string rows =
      " SELECT id, b, i, l, f, d, n, any_n, s, j, dt, IF(id = 1900, TIMESTAMP '2024-01-01 00:00:00.004999999', ts), tz "
      "FROM v;";
  Run(tables + "INSERT INTO many" + rows + "INSERT INTO few" + rows);
  EXPECT_THAT(Query("SELECT count(*) FROM many"), ElementsAre("2000"));
  EXPECT_THAT(Query("SELECT many::text FROM many EXCEPT SELECT few::text FROM few"), IsEmpty());
  EXPECT_THAT(ErrorOf(tables + "INSERT INTO many" + Replaced(rows, "SELECT id", "SELECT id * 20")),
              HasSubstr("out of range"));
}

TEST_P(JdbcPostgresTest, ValuesWithoutACounterpartAreErrors) {
  Execute({"CREATE TABLE t (s text, a int[], m text[][])",
           "CREATE VIEW v AS SELECT 'NaN'::numeric AS n, 'infinity'::timestamp AS ts, "
           "'0044-03-15 BC'::date AS d, '24:00'::time AS t, 1e30 AS big, 'NaN'::float8 AS nan, '-infinity'::float8 AS "
           "low"});
  const std::string view =
      "CREATE TABLE v (n DECIMAL(9, 2), ts TIMESTAMP(3), d DATE, t TIME, big DECIMAL(9, 2), nan DOUBLE, low DOUBLE)" +
      Jdbc("v");
  for (const std::string column : {"n", "ts", "d", "t", "big"})
    EXPECT_THAT(ErrorOf(view + "SELECT " + column + " FROM v"), HasSubstr("column '" + column + "' of public.v holds"));
  EXPECT_THAT(Run(view + "SELECT nan, low FROM v"), ElementsAre("NaN|-Infinity"));
  const std::string table = "CREATE TABLE t (s STRING, a ARRAY<INT>, m ARRAY<ARRAY<STRING>>)" + Jdbc("t");
  EXPECT_THAT(ErrorOf(table + R"(INSERT INTO t (s) VALUES (U&'a\0000'))"), HasSubstr("U+0000"));
  EXPECT_THAT(
      Run(table + R"(INSERT INTO t VALUES ('', ARRAY[1, NULL], ARRAY[ARRAY['a "b\', 'NULL']]); SELECT a, m FROM t)"),
      ElementsAre(R"([1, NULL]|[[a "b\, NULL]])"));
}

TEST_P(JdbcServerTest, ARowThatCommitsLateIsStillRead) {
  Execute({fmt::format("CREATE TABLE t (id int PRIMARY KEY, at {} NOT NULL)", is_mysql() ? "datetime" : "timestamp")});
  for (const std::string cursor : {"id", "at"}) {
    Execute({"DELETE FROM t"});
    const auto slow = Connect();
    slow->Run("BEGIN");
    slow->Run("INSERT INTO t VALUES (1, '2024-01-01 00:00:00'), (3, '2024-01-01 00:00:01')");
    Execute({"INSERT INTO t VALUES (2, '2024-01-01 00:00:01'), (4, '2024-01-01 00:00:01')"});
    RunningQuery query("CREATE TABLE t (id INT)" +
                       Jdbc("t", ", 'scan.cursor.interval' = '5 ms', 'scan.cursor.column' = '" + cursor + "'") +
                       "SELECT * FROM t");
    query.AwaitChanges(2);
    slow->Run("COMMIT");
    query.AwaitChanges(4);
    Execute({"INSERT INTO t VALUES (5, '2024-01-01 00:00:01')"});
    EXPECT_THAT(query.AwaitChanges(5),
                ElementsAre(R"(+I["2"])", R"(+I["4"])", R"(+I["1"])", R"(+I["3"])", R"(+I["5"])"))
        << cursor;
  }
}

TEST_P(JdbcServerTest, ACoarseCursorLosesNoRowAndNoUpdate) {
  Execute(
      {fmt::format("CREATE TABLE t (id int PRIMARY KEY, at {} NOT NULL, v int)", is_mysql() ? "datetime" : "timestamp"),
       "INSERT INTO t VALUES (5, '2024-01-01', 0), (9, '2999-01-01', 0)"});
  const auto follow = [&](const std::string& key) {
    return "CREATE TABLE t (id INT, v INT" + key + ")" +
           Jdbc("t",
                ", 'scan.cursor.column' = 'at', 'scan.cursor.interval' = '1 ms', 'scan.cursor.allowance' = '0 ms'") +
           "SELECT * FROM t";
  };
  RunningQuery appends(follow(""));
  RunningQuery updates(follow(", PRIMARY KEY (id) NOT ENFORCED"));
  size_t count = 2;
  for (const int value : {1, 0}) {
    updates.AwaitChanges(count);
    Execute({"UPDATE t SET v = " + std::to_string(value) + " WHERE id = 5"});
    EXPECT_EQ(updates.AwaitChanges(count += 2).back(), fmt::format(R"(+U["5","{}"])", value));
  }
  appends.AwaitChanges(2);
  Execute({"INSERT INTO t VALUES (4, '2024-01-01', 0)"});
  appends.AwaitChanges(3);
  Execute({"INSERT INTO t VALUES (3, '2024-01-02', 0)"});
  EXPECT_THAT(appends.AwaitChanges(4), ElementsAre(HasSubstr("5"), HasSubstr("9"), HasSubstr("4"), HasSubstr("3")));
}

TEST_P(JdbcServerTest, AnUpsertReachesJustItsOwnKey) {
  Execute({fmt::format("CREATE TABLE t (id {} PRIMARY KEY, email varchar(9) UNIQUE)",
                       is_mysql() ? "int AUTO_INCREMENT" : "serial"),
           "CREATE TABLE coarse (k decimal(5, 1) PRIMARY KEY)"});
  const std::string table = "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, email STRING)" + Jdbc("t");
  Run(table + "INSERT INTO t VALUES (0, 'w'); INSERT INTO t VALUES (0, 'x')");
  EXPECT_THAT(ErrorOf(table + "INSERT INTO t VALUES (2, 'x')"), HasSubstr("unique"));
  EXPECT_THAT(Query("SELECT * FROM t"), ElementsAre("0|x"));
  const std::string coarse = "CREATE TABLE t (k DECIMAL(5, 2) PRIMARY KEY NOT ENFORCED)" + Jdbc("coarse");
  EXPECT_THAT(ErrorOf(coarse + "INSERT INTO t VALUES (1.50); INSERT INTO t VALUES (1.25)"), HasSubstr("is 1.25"));
  EXPECT_THAT(Query("SELECT * FROM coarse"), ElementsAre("1.5"));
}

TEST_P(JdbcServerTest, AKeyWithLettersThatAColumnLacksFindsNothing) {
  Execute({fmt::format("CREATE TABLE t (k varchar(9) {} PRIMARY KEY, v int)", is_mysql() ? "CHARSET latin1" : ""),
           "INSERT INTO t VALUES ('?', 1), ('é', 2)"});
  EXPECT_THAT(Run("CREATE TABLE t (k STRING, v INT)" + Jdbc("t") +
                  "SELECT v FROM (SELECT s, PROCTIME() AS p FROM (VALUES ('😀'), ('é'), ('x')) u(s)) JOIN t FOR "
                  "SYSTEM_TIME AS OF p ON k = s"),
              ElementsAre("2"));
}

TEST_P(JdbcTest, ACursorReadsALongHistoryAtOnceAndThenItsUpdates) {
  const std::string time = is_postgres() ? "timestamp '2024-01-01' + n * interval '1 s'"
                           : is_mysql()  ? "timestamp '2024-01-01 00:00:00' + interval n second"
                                         : "n";
  Execute({fmt::format("CREATE TABLE t (id integer PRIMARY KEY, at {} NOT NULL, v int)",
                       is_postgres() ? "timestamp" : (is_mysql() ? "datetime" : "int")),
           "CREATE INDEX by_time ON t (at)", "INSERT INTO t SELECT n, " + time + ", 0 FROM " + Numbers(70'000)});
  const auto follow = [&](const std::string& cursor, const std::string& more) {
    return "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, v INT)" +
           Jdbc("t", ", 'scan.cursor.interval' = '5 ms', 'scan.cursor.column' = '" + cursor + "'" + more) +
           "SELECT COUNT(*), SUM(v) FROM t";
  };
  const auto await = [](RunningQuery& query, const std::string& row) {
    WaitUntil(row + " is the result", [&] { return query.AwaitChanges(1).back().ends_with(row); });
  };
  RunningQuery by_id(follow("id", ""));
  await(by_id, R"(["70000","0"])");
  RunningQuery by_time(follow("at", server_ == nullptr ? ", 'scan.cursor.allowance' = '50 ms'" : ""));
  await(by_time, R"(["70000","0"])");
  Execute({fmt::format("UPDATE t SET v = 7, at = {} WHERE id = 1",
                       server_ == nullptr ? "70001" : "'2025-01-01 00:00:00'")});
  await(by_time, R"(["70000","7"])");
}

}  // namespace
}  // namespace millrace::testing
