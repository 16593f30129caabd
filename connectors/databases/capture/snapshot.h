#pragma once

#include "connectors/databases/connection.h"
#include "connectors/databases/conversion.h"

namespace millrace::databases {

// The columns in whose order a snapshot reads the table. Throws Error(kUser) if there are none.
std::vector<DbColumn> SnapshotOrder(const DbTable& table, const sdk::Options& options);

// Reads tables one after another, each in the order of its key, inside the connection's transaction.
class Snapshot {
 public:
  // `progress` is empty, or what an earlier snapshot of these tables gave.
  Snapshot(Connection& connection, const sdk::Options& options, std::span<const BoundColumn> columns,
           std::vector<DbTable> tables, const std::string& progress);

  // Moves to the next row; false after the last.
  bool Next();
  const std::shared_ptr<const DbTable>& layout() const { return layout_; }
  std::span<const Text> row() const { return connection_.row(); }
  // Whether a batch may end before this row: not so among rows with the same key.
  bool StartsKey() const;
  // Counts this row as given.
  void Advance();
  std::string progress() const;

  // Whether such a row lies in the part that has been given. Not for use between Next and the table's end.
  bool Covers(const DbTable& layout, std::span<const Text> row);
  bool OrdersBy(std::string_view column) const;

 private:
  void Enter(const DbTable& table);
  std::string OrderNames() const { return connection_.QuoteAll(order_); }

  Connection& connection_;
  const sdk::Options& options_;
  const std::span<const BoundColumn> columns_;
  std::vector<DbTable> tables_;  // Those that are not yet finished, the current one last.
  bool is_reading_ = false;

  std::string title_;
  std::vector<DbColumn> order_;
  std::vector<size_t> order_indexes_;
  std::vector<std::string> last_key_;
  std::shared_ptr<const DbTable> layout_;
};

}  // namespace millrace::databases
