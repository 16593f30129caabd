#pragma once

#include "connectors/jdbc/database.h"

namespace millrace::jdbc {

// Ranges, shards, or the whole table. Checks the options for them.
std::vector<sdk::Split> ListScanSplits(const sdk::Options& options, int parallelism);

// The SELECT that reads one split, in an order from which it can be resumed if the table has one.
class ScanQuery {
 public:
  // Throws Error(kUser) if the table's declaration or options do not fit the database's table.
  ScanQuery(const sdk::Table& table, std::span<const databases::BoundColumn> columns, Connection& connection,
            DbTable source, sdk::Split split);

  // The columns of the result.
  const DbTable& layout() const { return layout_; }
  // Where in a row the columns are that it is ordered by. The cursor is the first.
  const std::vector<size_t>& order() const { return order_; }

  // Reads the rows after the one whose `order` columns are `after`, or all if that is empty. With `settled`, each row
  // has one more column: 1 if its cursor is less than that, or equal and unique; else 0.
  void Start(Connection& connection, const std::vector<std::string>& after, int64_t limit,
             const std::optional<std::string>& settled) const;
  // The greatest cursor, if there is a row.
  std::optional<std::string> Head(Connection& connection, const std::optional<std::string>& at_most) const;

 private:
  void ChooseOrder();
  void AddSplit(Connection& connection, databases::Statement& statement) const;
  void AddFilters(Connection& connection, databases::Statement& statement) const;

  const sdk::Table& table_;
  const DbTable source_;
  const sdk::Split split_;
  DbTable layout_;
  std::vector<size_t> order_;
};

}  // namespace millrace::jdbc
