#include "tests/databases/test_database.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/text.h"
#include "tests/support/conda.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

using Command = std::vector<std::string>;

void Succeed(const Command& command) {
  const Finished run = RunToEnd(command);
  if (run.status != 0) throw std::runtime_error(Join(command, " ") + " failed: " + run.output + run.errors);
}

std::string PostgresProgram(const std::string& name) {
  static const std::string folder(Trim(RunToEnd({"pg_config", "--bindir"}).output));
  return folder + '/' + name;
}

const std::string& MysqlPrograms() {
  static const std::string folder = CondaPrograms("mysql-server=8.4.2");
  return folder;
}

Command Joined(Command first, const Command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Command MysqlFlags(const std::string& folder) {
  return {"--no-defaults",
          "--datadir=" + folder + "/data",
          "--tmpdir=" + folder,
          "--innodb-flush-log-at-trx-commit=2",
          "--innodb-log-file-size=16M",
          "--innodb-use-native-aio=0",
          std::string("--user=") + getpwuid(geteuid())->pw_name};
}

}  // namespace

void PrintTo(Engine engine, std::ostream* out) {
  constexpr const char* kNames[] = {"Postgres", "Mariadb", "Mysql", "Sqlite"};
  *out << kNames[static_cast<int>(engine)];
}

DatabaseServer::DatabaseServer(Engine engine, bool is_bare) : engine_(engine), is_bare_(is_bare) {
  if (engine == Engine::kPostgres && geteuid() == 0) Succeed({"chown", "nobody", folder_.path()});
  Succeed(AsOwner({"openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                   "-subj", "/CN=localhost", "-keyout", folder_.path() + "/server.key", "-out", certificate()}));
  Initialise();
  Start();
}

DatabaseServer::~DatabaseServer() { Crash(); }

DatabaseServer* DatabaseServer::Shared(Engine engine) {
  static std::map<Engine, DatabaseServer> servers;
  if (engine == Engine::kMysql && MysqlPrograms().empty()) return nullptr;
  return &servers.try_emplace(engine, engine, false).first->second;
}

// PostgreSQL refuses to run as root.
Command DatabaseServer::AsOwner(Command command) const {
  if (engine_ != Engine::kPostgres || geteuid() != 0) return command;
  return Joined(
      {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=KILL", "env", "-C", "/"},
      command);
}

void DatabaseServer::Initialise() {
  const std::string& folder = folder_.path();
  if (engine_ == Engine::kPostgres) {
    Succeed(AsOwner({PostgresProgram("initdb"), "--no-sync", "--encoding=UTF8", "--locale=C", "--username=tester",
                     "--auth=trust", folder + "/data"}));
    WriteFile(folder + "/data/pg_hba.conf",
              "host all guest 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n");
    return;
  }
  WriteFile(folder + "/init.sql", "CREATE USER IF NOT EXISTS tester;\nGRANT ALL ON *.* TO tester WITH GRANT OPTION;\n");
  Succeed(engine_ == Engine::kMysql
              ? Joined(Joined({MysqlPrograms() + "/mysqld"}, MysqlFlags(folder)), {"--initialize-insecure"})
              : Joined(Joined({"mariadb-install-db"}, MysqlFlags(folder)), {"--skip-test-db", "--skip-name-resolve"}));
}

void DatabaseServer::Start() {
  const std::string& folder = folder_.path();
  const std::string port = "--port=" + std::to_string(port_);
  Command command;
  Command prepared;
  if (engine_ == Engine::kPostgres) {
    command = {PostgresProgram("postgres"),
               "-D",
               folder + "/data",
               port,
               "--listen_addresses=127.0.0.1",
               "--unix_socket_directories=",
               "--fsync=off",
               "--dynamic_shared_memory_type=mmap",
               "--shared_buffers=32MB"};
    // Settings that print values otherwise than a reader needs them.
    prepared = {"--wal_level=logical",
                "--ssl=on",
                "--ssl_cert_file=" + certificate(),
                "--ssl_key_file=" + folder + "/server.key",
                "--DateStyle=German",
                "--TimeZone=Asia/Tokyo",
                "--bytea_output=escape",
                "--extra_float_digits=-2"};
  } else {
    command =
        Joined({engine_ == Engine::kMysql ? MysqlPrograms() + "/mysqld" : "/usr/sbin/mariadbd"}, MysqlFlags(folder));
    command = Joined(command, {port, "--bind-address=127.0.0.1", "--socket=" + folder + "/socket",
                               "--skip-name-resolve", "--loose-mysqlx=OFF", "--performance-schema=OFF",
                               "--init-file=" + folder + "/init.sql", "--character-set-server=utf8mb4"});
    prepared = {"--log-bin=binlog",
                "--binlog-format=ROW",
                "--binlog-row-metadata=FULL",
                "--server-id=1",
                "--sync-binlog=0",
                "--default-time-zone=+09:00",
                "--ssl-cert=" + certificate(),
                "--ssl-key=" + folder + "/server.key"};
  }
  process_.emplace(AsOwner(Joined(command, is_bare_ ? Command() : prepared)));
  WaitUntil("the database server answers", [&] {
    if (!process_->is_running()) throw std::runtime_error("the database server has ended: " + process_->errors());
    try {
      return Connect("") != nullptr;
    } catch (const Error&) {
      return false;
    }
  });
}

void DatabaseServer::Crash() {
  process_->Signal(engine_ == Engine::kPostgres ? SIGQUIT : SIGKILL);  // SIGKILL would leave its shared memory behind.
  process_->Wait();
}

void DatabaseServer::ShutDown() {
  process_->Signal(engine_ == Engine::kPostgres ? SIGINT : SIGTERM);
  process_->Wait();
}

std::unique_ptr<databases::Connection> DatabaseServer::Connect(const std::string& database) const {
  const bool is_postgres = engine_ == Engine::kPostgres;
  return databases::Connect({.product = is_postgres ? databases::Product::kPostgres : databases::Product::kMysql,
                             .host = "127.0.0.1",
                             .port = port_,
                             .database = is_postgres && database.empty() ? "postgres" : database,
                             .user = "tester"},
                            nullptr);
}

void DatabaseTest::SetUp() {
  if (GetParam() == Engine::kSqlite) return WriteFile(name_ = folder_.path() + "/test.db", "");
  DatabaseServer* server = DatabaseServer::Shared(GetParam());
  if (server == nullptr) GTEST_SKIP() << "MySQL comes from conda-forge, and there is no micromamba";
  UseServer(*server);
}

void DatabaseTest::UseServer(DatabaseServer& server) {
  static int databases = 0;
  server_ = &server;
  name_ = "db" + std::to_string(++databases);
  connection_.reset();
  const auto connection = server.Connect("");
  connection->Run("CREATE DATABASE " + name_);
  // Earlier tests have left them.
  if (is_postgres())
    connection->Run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active");
}

std::unique_ptr<databases::Connection> DatabaseTest::Connect() const {
  return server_ != nullptr ? server_->Connect(name_) : databases::Connect(databases::ParseJdbcUrl(Url()), nullptr);
}

void DatabaseTest::Execute(std::initializer_list<std::string> statements) {
  if (!connection_) connection_ = Connect();
  for (const std::string& statement : statements) connection_->Run(statement);
}

DatabaseTest::Lines DatabaseTest::Query(const std::string& sql) {
  Execute({});
  Lines lines;
  for (connection_->Start(sql, {}, databases::Connection::Fetch::kWhole); connection_->Next();) {
    Lines values;
    for (const databases::Text value : connection_->row())
      values.emplace_back(databases::IsNull(value) ? "NULL" : value);
    lines.push_back(Join(values, "|"));
  }
  std::ranges::sort(lines);
  return lines;
}

std::string DatabaseTest::Numbers(int count) {
  if (is_postgres()) return fmt::format("generate_series(1, {}) AS numbers(n)", count);
  std::string digits = "(SELECT 0 AS d";
  for (int digit = 1; digit < 10; ++digit) digits += " UNION ALL SELECT " + std::to_string(digit);
  return fmt::format(
      "(SELECT * FROM (SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n "
      "FROM {0}) a, {0}) b, {0}) c, {0}) e, {0}) f) g WHERE n <= {1}) numbers",
      digits, count);
}

void DatabaseTest::RestartServer() {
  connection_.reset();
  if (server_ == nullptr) return;
  server_->Crash();
  server_->Start();
}

std::string DatabaseTest::Url() const {
  if (server_ == nullptr) return "jdbc:sqlite:" + name_;
  return fmt::format("jdbc:{}://127.0.0.1:{}/{}",
                     is_postgres() ? "postgresql" : (GetParam() == Engine::kMysql ? "mysql" : "mariadb"),
                     server_->port(), name_);
}

std::string DatabaseTest::Jdbc(const std::string& table, const std::string& more) const {
  return fmt::format(" WITH ('connector' = 'jdbc', 'url' = '{}', 'username' = 'tester', 'table-name' = '{}'{});", Url(),
                     table, more);
}

std::string DatabaseTest::Cdc(const std::string& table, const std::string& more) const {
  const std::string own =
      is_postgres() ? "'postgres-cdc', 'schema-name' = 'public', 'slot.name' = '" + name_ + "'" : "'mysql-cdc'";
  return fmt::format(
      " WITH ('connector' = {}, 'hostname' = '127.0.0.1', 'port' = '{}', 'username' = 'tester', "
      "'database-name' = '{}', 'table-name' = '{}'{});",
      own, server_->port(), name_, table, more);
}

void DatabaseTest::LogOldRows(const std::string& table) {
  if (is_postgres()) Execute({"ALTER TABLE " + table + " REPLICA IDENTITY FULL"});
}

RunningQuery::RunningQuery(const std::string& script)
    : process_({BuildPath("bin/millrace"), "sql", "--output", "changelog", "-D", "parallelism.default=1", "-e", script},
               {{"TZ", "UTC"}}) {}

std::vector<std::string> RunningQuery::Changes() const {
  constexpr std::string_view kStart = R"({"op":"+I","row":)";
  const std::string output = process_.output();
  std::vector<std::string> changes;
  for (const std::string& line : Split(output.substr(0, output.rfind('\n') + 1), '\n')) {
    if (line.starts_with(kStart.substr(0, 7)))
      changes.push_back(line.substr(7, 2) + line.substr(kStart.size(), line.size() - kStart.size() - 1));
  }
  return changes;
}

std::vector<std::string> RunningQuery::AwaitChanges(size_t count) {
  WaitUntil("a query has given " + std::to_string(count) + " changes", [&] {
    if (!process_.is_running()) throw std::runtime_error("the query has ended: " + process_.errors());
    return Changes().size() >= count;
  });
  return Changes();
}

std::string RunningQuery::AwaitFailure() {
  EXPECT_EQ(process_.Wait(), 1);
  return process_.errors();
}

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace millrace::testing
