#pragma once

#include "common/rows/row_codec.h"

namespace millrace {

struct SortColumn {
  int column = 0;
  bool descending = false;
  bool nulls_first = true;
};

// Encodes rows so that comparing their bytes gives the order of `order`. No key is a prefix of another, so more bytes
// may be appended to break ties. A stored format.
void EncodeSortKeys(std::span<const ColumnPtr> columns, size_t rows, std::span<const SortColumn> order,
                    EncodedRows& out);

// The 8 bytes that sort as `value` does, and back.
constexpr uint64_t ToSortable(int64_t value) { return __builtin_bswap64(static_cast<uint64_t>(value) ^ (1ULL << 63)); }
constexpr int64_t FromSortable(uint64_t bytes) { return static_cast<int64_t>(__builtin_bswap64(bytes) ^ (1ULL << 63)); }

}  // namespace millrace
