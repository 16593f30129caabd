// Workers are killed and servers crash in mid-stream.
#include <csignal>
#include <random>
#include <thread>

#include "common/base/error.h"
#include "common/base/text.h"
#include "tests/databases/test_database.h"
#include "tests/support/cluster.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kQuickRecovery[] = R"(
  SET 'execution.checkpointing.interval' = '50 ms'; SET 'parallelism.default' = '2';
  SET 'restart-strategy.type' = 'fixed-delay'; SET 'restart-strategy.fixed-delay.delay' = '100 ms';
  SET 'restart-strategy.fixed-delay.attempts' = '100000';)";

std::string SlowedTo(int rows_per_second) {
  return fmt::format("{} SET 'millrace.source.rows-per-second' = '{}';", kQuickRecovery, rows_per_second);
}

int64_t RowsGiven(const proto::JobStatus& status) {
  const auto& counters = status.nodes(0).metrics().counters();
  return counters.contains("records_out") ? counters.at("records_out") : 0;
}

bool IsInPhase(const proto::JobStatus& status, const std::string& phase) {
  const auto& notes = status.nodes(0).metrics().notes();
  return std::any_of(notes.begin(), notes.end(), [&](const auto& note) { return note.second == phase; });
}

// Runs transactions until it is destroyed, through the server's outages.
class Workload {
 public:
  using Transaction = std::function<std::vector<std::string>(std::mt19937& random)>;

  Workload(const std::function<std::unique_ptr<databases::Connection>()>& connect, unsigned seed,
           const Transaction& transaction)
      : thread_([=](const std::stop_token& stop) {
          std::mt19937 random(seed);
          std::unique_ptr<databases::Connection> connection;
          for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(3))) {
            try {
              if (!connection) connection = connect();
              for (const std::string& statement : transaction(random)) connection->Run(statement);
            } catch (const Error&) {  // An outage, a deadlock, or a key that is taken.
              connection.reset();
            }
          }
        }) {}

 private:
  std::jthread thread_;
};

class RecoveryTest : public DatabaseTest {
 protected:
  void AwaitRows(int64_t count) {
    cluster_.Await(job_, "rows are read", [&](const auto& status) { return RowsGiven(status) >= count; });
  }
  void KillWorker() {
    const int restarts = cluster_.AwaitCheckpoint(job_).restarts();
    cluster_.KillWorker(killed_++);
    cluster_.AddWorker(2);
    cluster_.Await(job_, "it has restarted", [&](const auto& status) { return status.restarts() > restarts; });
    cluster_.AwaitCheckpoint(job_);
  }
  void AwaitEqual(const std::string& written, const std::string& expected) {
    const Lines lines = Query(expected);
    try {
      cluster_.Await(job_, "the sink has caught up", [&](const auto& /*status*/) { return Query(written) == lines; });
    } catch (const std::runtime_error& error) {
      ASSERT_EQ(Query(written), lines) << error.what() << cluster_.Run({"status", job_}).output;
    }
  }
  std::string Failure() { return cluster_.AwaitEnd(job_).failures().rbegin()->message(); }
  Workload RunBeside(unsigned seed, const Workload::Transaction& transaction) {
    return {[this] { return Connect(); }, seed, transaction};
  }

  TestCluster cluster_{1, 2};
  std::string job_;
  size_t killed_ = 0;
};

class CaptureRecoveryTest : public RecoveryTest {
 protected:
  // Keeps the count of `items` in `total`.
  void CountItems(const std::string& more = "") {
    Execute({"CREATE TABLE items (id int PRIMARY KEY)", "INSERT INTO items VALUES (1)",
             "CREATE TABLE total (k int PRIMARY KEY, n bigint)"});
    LogOldRows("items");
    script_ = "CREATE TEMPORARY TABLE items (id INT)" + Cdc("items", more) +
              "CREATE TEMPORARY TABLE total (k INT PRIMARY KEY NOT ENFORCED, n BIGINT)" + Jdbc("total") +
              "INSERT INTO total SELECT 1, COUNT(*) FROM items";
    job_ = cluster_.Submit(kQuickRecovery + script_);
    AwaitCount();
  }
  void AwaitCount() { AwaitEqual("SELECT n FROM total", "SELECT COUNT(*) FROM items"); }
  // Gives the setting that restores it.
  std::string Save(const std::string& command) {
    const Finished saved = cluster_.Run({command, job_, cluster_.folder()});
    return "SET 'execution.state-recovery.path' = '" + std::string(Trim(saved.output)) + "';";
  }

  std::string script_;
};
class SlotTest : public CaptureRecoveryTest {};
class BinlogTest : public CaptureRecoveryTest {};

INSTANTIATE_TEST_SUITE_P(Databases, RecoveryTest,
                         ::testing::Values(Engine::kPostgres, Engine::kMariadb, Engine::kSqlite),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, CaptureRecoveryTest,
                         ::testing::Values(Engine::kPostgres, Engine::kMariadb, Engine::kMysql),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, SlotTest, ::testing::Values(Engine::kPostgres),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Databases, BinlogTest, ::testing::Values(Engine::kMariadb),
                         ::testing::PrintToStringParamName());

TEST_P(RecoveryTest, ScansLookupsAndAppendsAreExactlyOnce) {
  Execute({"CREATE TABLE keyed (a int, b int, PRIMARY KEY (a, b))",
           "INSERT INTO keyed SELECT n % 3, n FROM " + Numbers(20'000), "CREATE TABLE keyless (b int)",
           "INSERT INTO keyless SELECT -b FROM keyed", "CREATE TABLE names (a int PRIMARY KEY, name text)",
           "INSERT INTO names VALUES (0, 'x'), (1, 'y'), (2, 'z')", "CREATE TABLE copied (b int, name text)"});
  job_ = cluster_.Submit(
      SlowedTo(6000) + "CREATE TABLE keyed (a INT, b INT, p AS PROCTIME())" +
      Jdbc("keyed", ", 'scan.shard.column' = 'b'") + "CREATE TABLE keyless (b INT)" +
      Jdbc("keyless", ", 'scan.shard.column' = 'b'") + "CREATE TABLE names (a INT, name STRING)" +
      Jdbc("names", ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.expire-after-write' = '20 ms'") +
      "CREATE TABLE copied (b INT, name STRING)" + Jdbc("copied") +
      "CREATE TABLE ticks (b INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1', 'fields.b.min' = '1');" + R"(
      INSERT INTO copied SELECT b, name FROM keyed LEFT JOIN names FOR SYSTEM_TIME AS OF p ON keyed.a = names.a
      UNION ALL SELECT b, 'keyless' FROM keyless UNION ALL SELECT b, '' FROM ticks WHERE b < 0)");
  EXPECT_THAT(cluster_.Status(job_).guarantee(), HasSubstr("exactly once"));
  const auto await_copies = [&](int count) {
    cluster_.Await(job_, "rows are written",
                   [&](const auto&) { return std::stoi(Query("SELECT COUNT(*) FROM copied")[0]) >= count; });
  };
  await_copies(1);
  RestartServer();
  await_copies(18'000);
  KillWorker();
  AwaitEqual("SELECT name, COUNT(*), COUNT(DISTINCT b) FROM copied GROUP BY name",
             "SELECT name, COUNT(*), COUNT(*) FROM keyed JOIN names USING (a) GROUP BY name UNION ALL SELECT "
             "'keyless', 20000, 20000");
  WaitUntil("nothing stays staged", [&] { return Query("SELECT piece FROM millrace_staged_rows").empty(); });
}

TEST_P(RecoveryTest, PollingMissesAndRepeatsNothing) {
  const std::string id =
      is_postgres() ? "serial PRIMARY KEY" : (is_mysql() ? "int AUTO_INCREMENT PRIMARY KEY" : "integer PRIMARY KEY");
  Execute({"CREATE TABLE events (id " + id + ", v int)", "CREATE TABLE copied (id int, v int)"});
  if (server_ == nullptr) Execute({"PRAGMA journal_mode = WAL"});
  job_ = cluster_.Submit(
      kQuickRecovery + std::string("CREATE TABLE events (id INT, v INT)") +
      Jdbc("events", ", 'scan.cursor.column' = 'id', 'scan.cursor.interval' = '5 ms', 'scan.shard.column' = 'v'") +
      "CREATE TABLE copied (id INT, v INT)" + Jdbc("copied") + "INSERT INTO copied SELECT * FROM events");
  {
    const auto insert = [&](std::mt19937& random) -> Lines {
      const std::string statement = fmt::format("INSERT INTO events (v) VALUES ({})", random() % 100);
      if (server_ == nullptr) return {statement};
      return {"BEGIN", statement, fmt::format("SELECT {}sleep(0.0{})", is_postgres() ? "pg_" : "", random() % 3),
              random() % 9 == 0 ? "ROLLBACK" : "COMMIT"};
    };
    const Workload writers[] = {RunBeside(1, insert), RunBeside(2, insert), RunBeside(3, insert)};
    AwaitRows(50);
    KillWorker();
    RestartServer();
    AwaitRows(RowsGiven(cluster_.AwaitCheckpoint(job_)) + 50);
  }
  AwaitEqual("SELECT * FROM copied", "SELECT * FROM events");
}

// The key is text in a collation whose order is not that of its bytes.
TEST_P(CaptureRecoveryTest, AnAggregateEndsEqualToTheDatabasesOwn) {
  constexpr int kRows = 30'000;
  const std::string letter = "CASE n % 4 WHEN 0 THEN 'a' WHEN 1 THEN 'B' WHEN 2 THEN 'c' ELSE 'D' END";
  Execute(
      {fmt::format(
           "CREATE TABLE orders (region varchar(9) COLLATE {}, id int, team int, amount int, PRIMARY KEY (region, id))",
           is_postgres() ? "\"und-x-icu\"" : "utf8mb4_general_ci"),
       "INSERT INTO orders SELECT " + letter + ", n, n % 50, n FROM " + Numbers(kRows),
       "CREATE TABLE orders_old (region varchar(9), id int NOT NULL, team int, amount int)",
       "CREATE INDEX by_id ON orders_old (id)",
       "INSERT INTO orders_old SELECT 'x', n % 2000, n % 50, n FROM " + Numbers(kRows),
       "CREATE TABLE totals (team int PRIMARY KEY, n bigint, amount bigint, most int)"});
  for (const char* table : {"orders", "orders_old"}) LogOldRows(table);
  const auto change = [](std::mt19937& random) {
    Lines statements = {"BEGIN"};
    for (int left = 1 + random() % 4; left > 0; --left) {
      const bool is_old = random() % 3 == 0;
      const std::string table = is_old ? "orders_old" : "orders";
      const unsigned id = random() % (is_old ? 2000 : kRows);
      const unsigned other = random() % (is_old ? 2000 : 2 * kRows);
      const std::string row = fmt::format("region = '{}' AND id = {}", is_old ? 'x' : "aBcD"[id % 4], id);
      const char region = is_old ? 'x' : "aBcD"[random() % 4];
      const std::string choices[] = {
          fmt::format("INSERT INTO {} VALUES ('{}', {}, {}, {})", table, region, other, random() % 60, random() % 1000),
          fmt::format("UPDATE {} SET amount = amount + 7, team = {} WHERE {}", table, random() % 60, row),
          fmt::format("UPDATE {} SET region = '{}', id = {} WHERE {}", table, region, other, row),
          fmt::format("DELETE FROM {} WHERE {}", table, row)};
      statements.push_back(choices[random() % 4]);
    }
    statements.emplace_back(random() % 10 == 0 ? "ROLLBACK" : "COMMIT");
    return statements;
  };
  const std::string aggregate = "SELECT team, COUNT(*), SUM(amount), MAX(amount) FROM {} GROUP BY team";
  {
    const Workload writers[] = {RunBeside(1, change), RunBeside(2, change)};
    job_ =
        cluster_.Submit(SlowedTo(20'000) + "CREATE TABLE orders (team INT, amount INT)" +
                        Cdc("orders.*", ", 'scan.incremental.snapshot.chunk.key-column' = 'id'") +
                        "CREATE TABLE totals (team INT PRIMARY KEY NOT ENFORCED, n BIGINT, amount BIGINT, most INT)" +
                        Jdbc("totals") + "INSERT INTO totals " + Replaced(aggregate, "{}", "orders"));
    AwaitRows(5000);
    KillWorker();
    RestartServer();
    AwaitRows(kRows + 3000);
    KillWorker();
    cluster_.Await(job_, "the log is read", [](const auto& status) { return IsInPhase(status, "log"); });
  }
  // A checkpoint falls in the middle of this transaction.
  const int64_t before = RowsGiven(cluster_.AwaitCheckpoint(job_));
  Execute({"UPDATE orders SET amount = amount + 1 WHERE id < 20000"});
  {
    const Workload writer = RunBeside(3, change);
    AwaitRows(before + 8000);
    KillWorker();
    RestartServer();
    KillWorker();
  }
  AwaitEqual("SELECT * FROM totals",
             Replaced(aggregate, "{}",
                      "(SELECT team, amount FROM orders UNION ALL SELECT team, amount FROM orders_old) AS o"));
}

TEST_P(SlotTest, AnIdleSlotFollowsOtherTablesAndLetsTheServerStop) {
  CountItems();
  Execute({"CREATE TABLE other AS SELECT * FROM " + Numbers(50'000)});
  const std::string written = Query("SELECT pg_current_wal_lsn()")[0];
  WaitUntil("the slot has let go of the log", [&] {
    Execute({"CHECKPOINT"});
    return Query(fmt::format("SELECT restart_lsn >= '{}' FROM pg_replication_slots WHERE slot_name = '{}'", written,
                             name_)) == Lines{"t"};
  });
  const std::string restore = Save("stop");
  job_ = cluster_.Submit(restore + Replaced(kQuickRecovery, "50 ms", "1 h") + script_);
  Execute({"INSERT INTO items VALUES (2)"});
  AwaitRows(1);
  server_->ShutDown();
  server_->Start();
}

TEST_P(SlotTest, ASlotThatIsTakenHasMovedOnOrIsGoneIsAnError) {
  CountItems(", 'scan.lsn-commit.checkpoints-num-delay' = '0'");
  const std::string first = job_;
  const std::string early = Save("savepoint");
  cluster_.AddWorker(2);
  job_ = cluster_.Submit(kQuickRecovery + script_);
  EXPECT_THAT(Failure(), HasSubstr("its own 'slot.name'"));

  job_ = first;
  Execute({"INSERT INTO items VALUES (2)"});
  const std::string written = Query("SELECT pg_current_wal_lsn()")[0];
  WaitUntil("the slot has moved on", [&] {
    return Query(fmt::format("SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE slot_name = '{}'",
                             written, name_)) == Lines{"t"};
  });
  const std::string late = Save("stop");
  job_ = cluster_.Submit(early + kQuickRecovery + script_);
  EXPECT_THAT(Failure(), HasSubstr("has moved on"));

  Execute({"INSERT INTO items VALUES (3)"});
  job_ = cluster_.Submit(late + kQuickRecovery + script_);
  AwaitCount();
  const std::string last = Save("stop");
  WaitUntil("the slot is dropped", [&] {
    return !Query(
                "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active AND slot_name = "
                "'" +
                name_ + "'")
                .empty();
  });
  job_ = cluster_.Submit(last + kQuickRecovery + script_);
  EXPECT_THAT(Failure(), HasSubstr("no replication slot"));
  EXPECT_THAT(Query("SELECT 1 FROM pg_replication_slots WHERE database = current_database()"), IsEmpty());
}

TEST_P(SlotTest, AWorkerThatHangsLosesItsSlot) {
  CountItems();
  cluster_.worker(0).process->Signal(SIGSTOP);
  cluster_.AddWorker(2);
  Execute({"INSERT INTO items VALUES (2)"});
  AwaitCount();
  cluster_.worker(0).process->Signal(SIGCONT);
  Execute({"INSERT INTO items VALUES (3)"});
  AwaitCount();
}

TEST_P(BinlogTest, AnIdleTableOutlivesAPurgeButAStoppedJobDoesNot) {
  const auto purge = [&] {
    const std::string file = Split(Query("SHOW MASTER STATUS")[0], '|')[0];
    WaitUntil("the log is purged", [&] {
      Execute({"PURGE BINARY LOGS TO '" + file + "'"});
      return Query("SHOW BINARY LOGS").size() == 1;
    });
  };
  CountItems();
  Execute({"FLUSH BINARY LOGS", "CREATE TABLE other (id int)"});
  purge();
  for (int i = 0; i < 20; ++i) cluster_.AwaitCheckpoint(job_);
  KillWorker();
  Execute({"INSERT INTO items VALUES (2)"});
  AwaitCount();

  const std::string restore = Save("stop");
  Execute({"SET GLOBAL server_id = 2"});
  job_ = cluster_.Submit(restore + kQuickRecovery + script_);
  EXPECT_THAT(Failure(), HasSubstr("server with id 2"));
  Execute({"SET GLOBAL server_id = 1", "INSERT INTO items VALUES (3)", "FLUSH BINARY LOGS"});
  purge();
  job_ = cluster_.Submit(restore + kQuickRecovery + script_);
  EXPECT_THAT(Failure(), HasSubstr("no longer has"));
}

}  // namespace
}  // namespace millrace::testing
