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

// Where every key has `size` bytes, a column at a time.
void PutFixedKeys(std::span<const ColumnPtr> columns, size_t rows, std::span<const SortColumn> order, size_t size,
                  char* out) {
  for (const SortColumn& sort : order) {
    const Column& column = *columns[sort.column];
    const uint64_t inversion = sort.descending ? ~uint64_t{0} : 0;
    const auto put = [&](auto word_at) {
      using Word = decltype(word_at(0));
      char* at = out;
      for (size_t row = 0; row < rows; ++row, at += size) Store(at, static_cast<Word>(word_at(row) ^ inversion));
      out += sizeof(Word);
    };
    put([marker = static_cast<uint8_t>(uint64_t{sort.nulls_first} ^ inversion)](size_t) { return marker; });
    const Layout layout = column.layout();
    if (layout == Layout::kByte) put([values = column.values<uint8_t>()](size_t row) { return values[row]; });
    if (layout == Layout::kInt64)
      put([values = column.values<int64_t>()](size_t row) { return ToSortable(values[row]); });
    if (layout == Layout::kDouble)
      put([values = column.values<double>()](size_t row) { return SortableDouble(values[row]); });
    if (layout != Layout::kInt128) continue;
    const Int128* values = column.values<Int128>();
    put([values](size_t row) { return ToSortable(static_cast<int64_t>(values[row] >> 64)); });
    put([values](size_t row) { return __builtin_bswap64(static_cast<uint64_t>(values[row])); });
  }
}

}  // namespace

void FindSortPrefixes(const Column& column, const Type& type, SortColumn order, std::vector<uint64_t>& prefixes) {
  prefixes.resize(column.size());
  const auto fill = [&]<typename T>(const T* values, auto big_endian) {
    const uint64_t inversion = order.descending ? ~uint64_t{0} : 0;
    uint64_t* __restrict out = prefixes.data();
    for (size_t row = 0, rows = column.size(); row < rows; ++row)
      out[row] = __builtin_bswap64(big_endian(values[row])) ^ inversion;
  };
  if (type.IsNested()) {
    std::ranges::fill(prefixes, 0);
  } else if (type.IsTimestamp()) {
    fill(column.values<Int128>(), [](Int128 time) { return ToSortable(MillisOf(time)); });
  } else if (column.layout() == Layout::kInt128) {
    fill(column.values<Int128>(), [](Int128 value) {
      return ToSortable(static_cast<int64_t>(std::clamp<Int128>(value, INT64_MIN, INT64_MAX)));
    });
  } else if (column.layout() == Layout::kString) {
    fill(column.values<StringRef>(), [](const StringRef& text) { return Load<uint64_t>(text.data()); });
  } else if (column.layout() == Layout::kDouble) {
    fill(column.values<double>(), [](double value) { return SortableDouble(value); });
  } else if (column.layout() == Layout::kInt64) {
    fill(column.values<int64_t>(), [](int64_t value) { return ToSortable(value); });
  } else {
    fill(column.values<uint8_t>(), [](uint8_t value) { return uint64_t{value}; });
  }
  for (size_t row = 0; column.nulls() != nullptr && row < column.size(); ++row) {
    if (column.IsNull(row)) prefixes[row] = order.nulls_first ? 0 : UINT64_MAX;
  }
}

int CompareRows(const RowCodec& codec, std::span<const SortColumn> order, const char* a, const char* b) {
  for (const SortColumn& sort : order) {
    const bool a_is_null = codec.IsNull(a, sort.column);
    if (a_is_null != codec.IsNull(b, sort.column)) return a_is_null == sort.nulls_first ? -1 : 1;
    const int found = a_is_null ? 0 : codec.Compare(a, b, sort.column);
    if (found != 0) return (found < 0) != sort.descending ? -1 : 1;
  }
  return 0;
}

void EncodeSortKeys(std::span<const ColumnPtr> columns, size_t rows, std::span<const SortColumn> order,
                    EncodedRows& out) {
  std::vector<size_t>& offsets = out.offsets();
  offsets.assign(rows + 1, 0);
  size_t fixed_size = order.size();
  bool are_fixed = true;
  for (const SortColumn& sort : order) {
    const Column& column = *columns[sort.column];
    if (column.layout() < Layout::kString && column.nulls() == nullptr) {
      fixed_size += WidthOf(column.layout());
    } else {
      are_fixed = false;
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
  if (are_fixed) return PutFixedKeys(columns, rows, order, fixed_size, next);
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
