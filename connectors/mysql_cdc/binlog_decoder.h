#pragma once

#include <map>
#include <optional>

#include "connectors/databases/capture/change_log.h"
#include "connectors/mysql_cdc/table_map.h"

namespace millrace::mysql_cdc {

using databases::LogPosition;

// A position has the number of a file, as in "binlog.000007", above 32 bits of offset. Throws Error(kData).
LogPosition PositionIn(std::string_view file, uint64_t offset);

// Turns the events of MySQL's or MariaDB's binary log into changes. It knows nothing but their bytes and the selection.
// Throws Error(kData) for malformed bytes, and for events whose rows it cannot give.
class BinlogDecoder {
 public:
  BinlogDecoder(Selection& selection, bool has_checksums) : selection_(selection), has_checksums_(has_checksums) {}

  // The bytes must stay until Next has given null.
  void Feed(std::string_view event);
  const databases::LogEvent* Next();
  // The server sends only whole transactions, so the rest of this one is on its way.
  bool is_in_transaction() const { return is_in_transaction_; }

 private:
  struct Table {
    std::string bytes;
    std::optional<TableMap> map;  // If it is captured.
  };

  std::string_view WithoutChecksum(std::string_view event, uint8_t type);
  void Dispatch(uint8_t type, ByteCursor body);
  void HandleStatement(ByteCursor body, size_t more_header);
  void HandleTableMap(ByteCursor body);
  const TableMap* TakeTable(ByteCursor& body);
  void HandleRows(uint8_t type, ByteCursor body);
  void Begin(bool is_xa);
  void ReportMissingRows(std::string cause);

  Selection& selection_;
  bool has_checksums_;
  bool is_mariadb_ = false;
  std::map<uint64_t, Table> tables_;

  uint64_t file_ = 0;
  uint64_t offset_ = 0;
  bool is_in_transaction_ = false;
  bool is_xa_ = false;
  bool has_given_rows_ = false;  // In this transaction.

  // What is left of the event.
  const TableMap* rows_table_ = nullptr;
  ByteCursor rows_{std::string_view()};
  std::optional<std::string_view> before_columns_;
  std::optional<std::string_view> after_columns_;
  bool has_missing_rows_ = false;
  bool has_boundary_ = false;

  databases::LogEvent event_;
  RowImage before_;
  RowImage after_;
};

}  // namespace millrace::mysql_cdc
