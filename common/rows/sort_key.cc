#include "common/rows/sort_key.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/base/copy.h"

// A column is a byte that places NULL, and unless it is NULL the value, inverted for a descending order. Numbers are
// big-endian. A string has 0 written as 0 1, and ends in 0 0. A list has 1 before each element, and ends in 0.
namespace millrace {
namespace {

constexpr size_t kRowsAhead = 16;

uint64_t SortableDouble(double value) {
  // Adding zero makes -0.0 sort as 0.0.
  const auto bits = std::isnan(value) ? INT64_MAX : std::bit_cast<int64_t>(value + 0.0);
  return ToSortable(bits < 0 ? bits ^ INT64_MAX : bits);
}

template <typename T>
char* Put(char* out, T value) {
  Store(out, value);
  return out + sizeof value;
}

bool HasZero(std::string_view text) { return text.find('\0') != std::string_view::npos; }

size_t ValueSize(const Column& column, size_t row) {
  if (column.IsNull(row)) return 0;
  size_t size = 0;
  if (column.layout() == Layout::kString) {
    const std::string_view text = column.text(row);
    return text.size() + 2 + (HasZero(text) ? std::ranges::count(text, '\0') : 0);
  }
  if (column.layout() == Layout::kList) {
    const ListRef list = column.values<ListRef>()[row];
    for (uint32_t i = 0; i < list.size; ++i) size += 2 + ValueSize(column.child(0), list.offset + i);
    return size + 1;
  }
  for (const ColumnPtr& child : column.children()) size += 1 + ValueSize(*child, row);
  return size + WidthOf(column.layout());
}

char* PutText(std::string_view text, char* out) {
  if (HasZero(text)) {
    for (const char c : text) {
      *out++ = c;
      if (c == '\0') *out++ = 1;
    }
  } else {
    CopyBytes(out, text.data(), text.size());
    out += text.size();
  }
  return Put(out, uint16_t{0});
}

char* PutValue(const Column& column, size_t row, char* out) {
  if (column.IsNull(row)) return out;
  const auto put_nested = [&](const Column& child, size_t child_row) {
    out = PutValue(child, child_row, Put(out, !child.IsNull(child_row)));
  };
  switch (column.layout()) {
    case Layout::kByte:
      return Put(out, column.values<uint8_t>()[row]);
    case Layout::kInt64:
      return Put(out, ToSortable(column.values<int64_t>()[row]));
    case Layout::kDouble:
      return Put(out, SortableDouble(column.values<double>()[row]));
    case Layout::kInt128: {
      const Int128 value = column.values<Int128>()[row];
      return Put(Put(out, ToSortable(static_cast<int64_t>(value >> 64))),
                 __builtin_bswap64(static_cast<uint64_t>(value)));
    }
    case Layout::kString:
      return PutText(column.text(row), out);
    case Layout::kList: {
      const ListRef list = column.values<ListRef>()[row];
      for (uint32_t i = 0; i < list.size; ++i) {
        *out++ = 1;
        put_nested(column.child(0), list.offset + i);
      }
      return Put(out, '\0');
    }
    case Layout::kStruct:
      for (const ColumnPtr& child : column.children()) put_nested(*child, row);
  }
  return out;
}

}  // namespace

void EncodeSortKeys(std::span<const ColumnPtr> columns, size_t rows, std::span<const SortColumn> order,
                    EncodedRows& out) {
  std::vector<size_t>& offsets = out.offsets();
  offsets.assign(rows + 1, 0);
  size_t fixed_size = order.size();
  for (const SortColumn& sort : order) {
    const Column& column = *columns[sort.column];
    if (column.layout() < Layout::kString && column.nulls() == nullptr) {
      fixed_size += WidthOf(column.layout());
    } else {
      for (size_t row = 0; row < rows; ++row) {
        // Another thread wrote the strings, and this is their first use.
        if (column.layout() == Layout::kString && row + kRowsAhead < rows) {
          const std::string_view soon = column.text(row + kRowsAhead);
          __builtin_prefetch(soon.data());
          __builtin_prefetch(soon.data() + soon.size());
        }
        offsets[row + 1] += ValueSize(column, row);
      }
    }
  }
  for (size_t row = 0; row < rows; ++row) offsets[row + 1] += offsets[row] + fixed_size;

  char* next = out.Allocate();
  for (size_t row = 0; row < rows; ++row) {
    for (const SortColumn& sort : order) {
      const Column& column = *columns[sort.column];
      *next++ = static_cast<char>(column.IsNull(row) != sort.nulls_first);
      char* value = next;
      next = PutValue(column, row, value);
      if (!sort.descending) continue;
      for (; next - value >= 8; value += 8) Store(value, ~Load<uint64_t>(value));
      for (; value < next; ++value) *value = static_cast<char>(~*value);
    }
  }
}

}  // namespace millrace
