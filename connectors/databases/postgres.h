#pragma once

#include <map>

#include "connectors/databases/connection.h"

struct pg_conn;
struct pg_result;

namespace millrace::databases {

class PostgresConnection final : public Connection {
 public:
  // One for replication takes no parameters.
  PostgresConnection(const Address& address, const sdk::Table* table, bool for_replication = false);

  void Start(const std::string& sql, std::span<const Parameter> parameters, Fetch fetch) override;
  bool Next() override;
  std::optional<DbTable> FindTable(const TableName& name) override;
  std::string Placeholder(size_t number, const DbColumn& column) const override;
  std::string Hash(const std::string& expression) const override { return "hashtext(" + expression + "::text)"; }
  // The timeout frees the locks of a worker that hangs.
  void BeginWriting() override {
    Run("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'");
  }
  std::string CreateWithContent(const std::string& table, const std::string& columns) const override;
  void Append(const Target& target, std::string_view copy_text) override;
  void Upsert(const Target& target, std::span<const Text> rows) override;
  void Delete(const Target& target, std::span<const Text> keys) override;
  // For any number of keys.
  void StartLookup(const Target& target, std::span<const Text> keys) override;
  size_t KeyOfRow() const override;

  // A column of that type, without a name.
  DbColumn ColumnOfType(uint32_t oid, int modifier);

  // For COPY and START_REPLICATION.
  void StartCopy(const std::string& sql);
  void SendCopyData(std::string_view bytes);
  // The next message, valid until the one after it; empty if none comes in time. With no time, also if few have come.
  std::string_view ReceiveCopyData(int64_t timeout_ms);

 private:
  void Open(const Address& address, bool for_replication);
  void Flush();
  // False after the last.
  bool NextResult();
  [[noreturn]] void FailConnection() const;
  std::vector<uint32_t> LockTypes(const Target& target);
  void StartIntegerLookup(const Target& target, std::span<const Text> keys);
  void StartWithArrays(const std::string& sql, size_t width, std::span<const Text> values);

  const std::string place_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
  std::unique_ptr<char, void (*)(void*)> message_;
  int next_row_ = 0;
  int row_count_ = 0;
  std::map<uint32_t, DbColumn> types_;
  std::vector<std::pair<int64_t, size_t>> integer_keys_;  // Of the latest lookup, sorted, with their positions.
};

}  // namespace millrace::databases
