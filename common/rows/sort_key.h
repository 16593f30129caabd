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

// A number for each row that never falls along the order of one column, though different values may share it. A stored
// format.
void FindSortPrefixes(const Column& column, const Type& type, SortColumn order, std::vector<uint64_t>& prefixes);

// Negative, zero or positive as the rows' sort keys would compare. No column of `order` is nested.
int CompareRows(const RowCodec& codec, std::span<const SortColumn> order, const char* a, const char* b);

// The 8 bytes that sort as `value` does, and back.
constexpr uint64_t ToSortable(int64_t value) { return __builtin_bswap64(static_cast<uint64_t>(value) ^ (1ULL << 63)); }
constexpr int64_t FromSortable(uint64_t bytes) { return static_cast<int64_t>(__builtin_bswap64(bytes) ^ (1ULL << 63)); }

}  // namespace millrace
