#pragma once

#include <memory>
#include <span>

#include "connectors/mysql_cdc/binary_values.h"
#include "connectors/mysql_cdc/selection.h"

namespace millrace::mysql_cdc {

using databases::Text;

// A row's values as a query would give them. Those that are not read are NULL.
struct RowImage {
  std::vector<Text> values;
  std::vector<std::string> texts;
};

// The event that describes a table's columns ahead of its rows, and the decoder of those rows.
// Throws Error(kData) for malformed bytes, and for columns that cannot be decoded.
class TableMap {
 public:
  // `bytes` is what follows the table's name.
  TableMap(const databases::TableName& name, ByteCursor bytes, bool is_mariadb, Selection& selection);

  const std::shared_ptr<const databases::DbTable>& layout() const { return layout_; }
  // `present` has a bit for each column. Values may point into `bytes`.
  void DecodeRow(ByteCursor& bytes, std::string_view present, RowImage& row) const;

 private:
  static constexpr uint64_t kBinary = 63;

  struct Column {
    ColumnType type;
    unsigned size = 0;    // Of a string, its most bytes; of a BLOB, those of its length; of a DECIMAL, its digits.
    unsigned digits = 0;  // After the point.
    bool is_unsigned = false;
    bool is_read = false;
    bool needs_recoding = false;
    uint64_t collation = kBinary;
    std::string name;
    std::string real_type;  // Of a BINARY.
    std::vector<std::string> labels;
  };

  std::vector<Column*> ColumnsOf(std::initializer_list<ColumnType> types);
  void ReadSizes(ByteCursor bytes);
  void ReadDetails(uint8_t kind, ByteCursor bytes, bool is_mariadb);
  databases::Family Prepare(const databases::TableName& table, Column& column);
  Text DecodeValue(const Column& column, ByteCursor& bytes, std::string& text) const;
  Text DecodeString(const Column& column, std::string_view bytes, std::string& text) const;

  Selection& selection_;
  std::vector<Column> columns_;
  std::shared_ptr<const databases::DbTable> layout_;
};

}  // namespace millrace::mysql_cdc
