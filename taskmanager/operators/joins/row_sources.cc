#include "taskmanager/operators/joins/row_sources.h"

#include <algorithm>

#include "common/columns/column_builder.h"

namespace millrace::joins {

void BatchRows::Read(const KeptColumns& kept, std::span<const Assembly::Pick> picks, std::span<const Ref> rows,
                     std::vector<ColumnPtr>& columns) const {
  if (picks.empty()) return;
  RowIndex strays = 0;
  RowIndex highest = 0;
  for (RowIndex i = 0; i < rows.size(); ++i) {
    strays |= rows[i] ^ (rows[0] + i);
    highest = std::max(highest, rows[i]);
  }
  for (const auto [field, position] : picks) {
    if (batch->rows == 0) {
      columns[position] = NullColumn(kept.codec().types()[field], rows.size());
    } else if (highest == kNone) {
      columns[position] = GatherOrNull(*batch->columns[field], rows);
    } else if (strays == 0) {
      columns[position] = Slice(batch->columns[field], rows[0], rows.size());
    } else {
      columns[position] = Gather(*batch->columns[field], rows);
    }
  }
}

void StoredRows::Read(const KeptColumns& kept, std::span<const Assembly::Pick> picks, std::span<const Ref> rows,
                      std::vector<ColumnPtr>& columns) const {
  for (const auto [field, position] : picks) columns[position] = kept.codec().DecodeField(rows, field, pin);
}

ColumnPtr FlagColumn(std::span<const uint8_t> flags) {
  ColumnBuilder column(Type::Boolean(), flags.size());
  column.Resize(flags.size());
  std::ranges::copy(flags, column.values<uint8_t>());
  return column.Finish();
}

}  // namespace millrace::joins
