#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <optional>

#include "connectors/databases/connection.h"
#include "tests/support/process.h"

namespace millrace::testing {

// MySQL itself comes from conda-forge, and the others from Debian.
enum class Engine { kPostgres, kMariadb, kMysql, kSqlite };
void PrintTo(Engine engine, std::ostream* out);

// A real server on loopback, in a temporary folder. The user "tester" may do all, without a password.
class DatabaseServer {
 public:
  // A bare one has its maker's settings, so no TLS and no log that could be captured.
  DatabaseServer(Engine engine, bool is_bare);
  ~DatabaseServer();
  // One that the tests of this process share, or null if the engine cannot be had.
  static DatabaseServer* Shared(Engine engine);

  void Start();
  // Without a chance to finish anything.
  void Crash();
  void ShutDown();
  int port() const { return port_; }
  Engine engine() const { return engine_; }
  // It is for the host "localhost".
  std::string certificate() const { return folder_.path() + "/server.crt"; }
  std::unique_ptr<databases::Connection> Connect(const std::string& database) const;

 private:
  std::vector<std::string> AsOwner(std::vector<std::string> command) const;
  void Initialise();

  const Engine engine_;
  const bool is_bare_;
  const int port_ = FreePort();
  TemporaryFolder folder_;
  std::optional<Process> process_;
};

// Each test has an empty database of its own.
class DatabaseTest : public ::testing::TestWithParam<Engine> {
 protected:
  using Lines = std::vector<std::string>;

  void SetUp() override;
  void UseServer(DatabaseServer& server);

  bool is_postgres() const { return GetParam() == Engine::kPostgres; }
  bool is_mysql() const { return GetParam() == Engine::kMariadb || GetParam() == Engine::kMysql; }
  std::unique_ptr<databases::Connection> Connect() const;
  void Execute(std::initializer_list<std::string> statements);
  // Sorted, each as "1|text|NULL".
  Lines Query(const std::string& sql);
  // A table expression with the column n, from 1 to `count`, which is at most 100,000.
  std::string Numbers(int count);
  void RestartServer();

  std::string Url() const;
  // What follows a CREATE TABLE's columns. `more` starts with a comma.
  std::string Jdbc(const std::string& table, const std::string& more = "") const;
  std::string Cdc(const std::string& table, const std::string& more = "") const;
  // Lets the table's changes be captured.
  void LogOldRows(const std::string& table);

  DatabaseServer* server_ = nullptr;
  std::string name_;  // Of the database, and of its replication slot.
  TemporaryFolder folder_;

 private:
  std::unique_ptr<databases::Connection> connection_;
};

// A SELECT without an end, in a process of its own.
class RunningQuery {
 public:
  explicit RunningQuery(const std::string& script);

  // The changes so far, each as `+I["1","text",null]`.
  std::vector<std::string> Changes() const;
  // Until there are that many. Throws if the query ends.
  std::vector<std::string> AwaitChanges(size_t count);
  // Its messages.
  std::string AwaitFailure();

 private:
  Process process_;
};

// With every `from` replaced.
std::string Replaced(std::string text, const std::string& from, const std::string& to);

}  // namespace millrace::testing
