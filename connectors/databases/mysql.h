#pragma once

#include "connectors/databases/connection.h"

namespace millrace::databases {

// To MySQL or MariaDB.
class MysqlConnection final : public Connection {
 public:
  MysqlConnection(const Address& address, const sdk::Table* table);
  ~MysqlConnection() override;

  void Start(const std::string& sql, std::span<const Parameter> parameters, Fetch fetch) override;
  bool Next() override;
  std::optional<DbTable> FindTable(const TableName& name) override;
  std::string Quote(std::string_view identifier) const override { return Enclose(identifier, '`'); }
  std::string Hash(const std::string& expression) const override { return "CRC32(" + expression + ")"; }
  std::string CreateWithContent(const std::string& table, const std::string& columns) const override {
    return "CREATE TABLE IF NOT EXISTS " + table + " (content LONGBLOB, " + columns + ") ENGINE = InnoDB";
  }
  void BeginWriting() override;
  void Upsert(const Target& target, std::span<const Text> rows) override;

  bool is_mariadb() const;
  // From then on the connection gives only events. Says whether the first ones have checksums.
  bool StartBinlog(const std::string& file, uint64_t offset, uint32_t server_id);
  // False may also mean that the next event is buffered already.
  bool HasInput() const;
  // Waits for one, which is valid until the next.
  std::string_view ReceiveEvent();

 private:
  struct Session;

  std::string OnConflict(const Target& target) const override;

  const std::unique_ptr<Session> session_;
};

}  // namespace millrace::databases
