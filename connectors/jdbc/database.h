// What the scan, the lookup and the sink of `jdbc` share.
#pragma once

#include "connectors/databases/connection.h"
#include "connectors/databases/conversion.h"
#include "connectors/sdk/roles.h"

namespace millrace::jdbc {

using databases::Connection;
using databases::DbColumn;
using databases::DbTable;
using databases::Text;

class Pool;

// The database that a table's options name.
class Database {
 public:
  // Opens nothing.
  explicit Database(sdk::Table& table);

  databases::Product product() const { return address_.product; }
  const databases::TableName& table_name() const { return name_; }
  TimeZone zone() const { return databases::ZoneOf(table_, address_.time_zone); }

  // For a submission, which should hear of a failure at once.
  std::unique_ptr<Connection> ConnectOnce() const { return databases::Connect(address_, &table_); }
  // Keeps trying for 'connection.max-retry-timeout'.
  std::unique_ptr<Connection> Connect() const;
  // With a connection of the pool that this process has for the table.
  void Borrow(const std::function<void(Connection&)>& work);

 private:
  const sdk::Table& table_;
  databases::Address address_;
  databases::TableName name_;
  std::shared_ptr<Pool> pool_;
};

}  // namespace millrace::jdbc
