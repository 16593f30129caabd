#pragma once

#include "connectors/jdbc/scan_query.h"

namespace millrace::jdbc {

// Reads a table once, or with 'scan.cursor.column' for ever.
class Scan final : public sdk::Source {
 public:
  explicit Scan(sdk::Table& table);
  ~Scan() override;

  void Verify() override;
  std::vector<sdk::Split> ListSplits(int parallelism) override;
  void Open(const sdk::Split& split, const sdk::Position& position) override;
  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) override;

  class Reader;

 private:
  const sdk::Table& table_;
  const Database database_;
  const std::vector<databases::BoundColumn> columns_;
  sdk::Change change_ = sdk::Change::kInsert;
  std::unique_ptr<Reader> reader_;
};

}  // namespace millrace::jdbc
