#pragma once

#include "taskmanager/operators/joins/join_plan.h"

// The places where a side's rows can be. Each has a `Ref` to one row, a `kNone` that reads as NULLs, and a Read that
// puts the picked fields of some rows into their positions in `columns`.
namespace millrace::joins {

struct BatchRows {
  using Ref = RowIndex;
  static constexpr Ref kNone = kNullRow;

  void Read(const KeptColumns& kept, std::span<const Assembly::Pick> picks, std::span<const Ref> rows,
            std::vector<ColumnPtr>& columns) const;

  const Batch* batch = nullptr;  // The kept columns. It may have none if it has no rows.
};

struct StoredRows {
  using Ref = const char*;
  static constexpr Ref kNone = nullptr;

  void Read(const KeptColumns& kept, std::span<const Assembly::Pick> picks, std::span<const Ref> rows,
            std::vector<ColumnPtr>& columns) const;

  Owner pin;  // Keeps the rows' bytes. Without it strings are copied.
};

// The BOOLEAN column of these 0s and 1s.
ColumnPtr FlagColumn(std::span<const uint8_t> flags);

}  // namespace millrace::joins
