#pragma once

#include "common/columns/batch.h"
#include "common/columns/column_builder.h"

namespace millrace {

// Makes one batch of rows that are picked from several of one schema.
//
// Strings of ordinary size are copied. Their reader then finds them in a row in memory, and the batch does not keep
// alive the far larger input that they were part of.
class RowCollector {
 public:
  void Add(const Batch& batch, RowIndices rows);
  size_t rows() const { return rows_; }
  // Whether it has long strings or nested values, whose size it does not bound.
  bool may_be_large() const { return may_be_large_; }
  // Leaves it empty.
  Batch Take();

 private:
  std::vector<ColumnBuilder> columns_;
  ColumnBuilder changes_{Type::Boolean()};  // It ends with the last row that came with a column of changes.
  size_t rows_ = 0;
  size_t last_rows_ = 0;
  bool may_be_large_ = false;
};

}  // namespace millrace
