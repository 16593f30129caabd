#pragma once

#include "common/columns/column.h"

namespace millrace {

// Makers of batches aim at this many rows or fewer. Readers must cope with any number.
inline constexpr size_t kBatchRows = 4096;

// The numbers are Flink's, and a stored format. The odd ones take a row away.
enum class Change : uint8_t { kInsert = 0, kUpdateBefore = 1, kUpdateAfter = 2, kDelete = 3 };
constexpr bool IsRetraction(Change change) { return (static_cast<uint8_t>(change) & 1) != 0; }
// "+I", "-U", "+U" or "-D".
std::string_view ShortName(Change change);

// Rows as columns of equal size. A copy shares the columns.
struct Batch {
  size_t rows = 0;
  std::vector<ColumnPtr> columns;
  // A byte column of Change, or nullptr where every row is an insert.
  ColumnPtr changes;

  Change change(size_t row) const { return changes ? changes->values<Change>()[row] : Change::kInsert; }
};

ColumnPtr ChangeColumn(std::span<const Change> changes);

Batch Slice(const Batch& batch, size_t offset, size_t rows);
Batch Gather(const Batch& batch, RowIndices rows);
Batch Concatenate(std::span<const Batch> parts);  // At least one.
std::vector<ColumnPtr> PickColumns(const Batch& batch, std::span<const int> positions);
// The rows where a BOOLEAN column is TRUE, in order.
void TrueRows(const Column& condition, std::vector<RowIndex>& rows);

}  // namespace millrace
