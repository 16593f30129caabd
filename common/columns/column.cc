#include "common/columns/column.h"

#include <algorithm>
#include <cmath>

#include "common/columns/column_access.h"
#include "common/columns/column_builder.h"

namespace millrace {
namespace {

template <typename T, bool kOrNull>
void GatherValues(const T* __restrict from, RowIndices rows, T* __restrict to) {
  if (!kOrNull) return PickValues(from, rows, to);
  for (size_t i = 0; i < rows.size(); ++i) to[i] = rows[i] == kNullRow ? T{} : from[rows[i]];
}

template <bool kOrNull>
ColumnPtr GatherRows(const Column& column, RowIndices rows) {
  auto result = ColumnAccess::New(column.layout(), rows.size());
  const auto gather = [&]<typename T>(const T* from) {
    GatherValues<T, kOrNull>(from, rows, reinterpret_cast<T*>(ColumnAccess::AllocateValues(*result)));
  };
  const size_t width = WidthOf(column.layout());
  if (width == 1) gather(column.values<uint8_t>());
  if (width == 8) gather(column.values<ListRef>());
  if (width == 16) gather(column.values<StringRef>());

  if (kOrNull) {
    uint8_t* nulls = ColumnAccess::AllocateNulls(*result);
    for (size_t i = 0; i < rows.size(); ++i) nulls[i] = rows[i] == kNullRow || column.IsNull(rows[i]);
  } else if (column.nulls() != nullptr) {
    GatherValues<uint8_t, false>(column.nulls(), rows, ColumnAccess::AllocateNulls(*result));
  }
  ColumnAccess::DropNullsIfNone(*result);

  ColumnAccess::text_owners(*result) = column.text_owners();
  for (const ColumnPtr& child : column.children()) {
    ColumnAccess::children(*result).push_back(column.layout() == Layout::kList ? child
                                                                               : GatherRows<kOrNull>(*child, rows));
  }
  return result;
}

template <typename T>
int Order(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

int CompareLists(const Column& a, ListRef list_a, const Column& b, ListRef list_b) {
  for (uint32_t i = 0; i < std::min(list_a.size, list_b.size); ++i) {
    if (const int order = CompareValues(a, list_a.offset + i, b, list_b.offset + i)) return order;
  }
  return Order(list_a.size, list_b.size);
}

}  // namespace

ColumnPtr Slice(const ColumnPtr& column, size_t offset, size_t size) {
  if (offset == 0 && size == column->size()) return column;
  auto result = std::make_shared<Column>(*column);
  ColumnAccess::Narrow(*result, offset, size);
  if (column->layout() == Layout::kStruct) {
    for (ColumnPtr& child : ColumnAccess::children(*result)) child = Slice(child, offset, size);
  }
  return result;
}

ColumnPtr Gather(const Column& column, RowIndices rows) { return GatherRows<false>(column, rows); }
ColumnPtr GatherOrNull(const Column& column, RowIndices rows) { return GatherRows<true>(column, rows); }

ColumnPtr Repeat(const Column& column, size_t row, size_t count) {
  return Gather(column, std::vector<RowIndex>(count, static_cast<RowIndex>(row)));
}

ColumnPtr Concatenate(std::span<const ColumnPtr> parts) {
  if (parts.size() == 1) return parts[0];
  size_t size = 0;
  for (const ColumnPtr& part : parts) size += part->size();
  ColumnBuilder builder(*parts[0], size);
  for (const ColumnPtr& part : parts) builder.AppendAll(*part);
  return builder.Finish();
}

ColumnPtr WithNulls(const ColumnPtr& column, const uint8_t* nulls) {
  const size_t size = column->size();
  if (nulls == nullptr || nulls == column->nulls() || std::memchr(nulls, 1, size) == nullptr) return column;
  auto result = std::make_shared<Column>(*column);
  uint8_t* __restrict merged = ColumnAccess::AllocateNulls(*result);
  const uint8_t* own = column->nulls() != nullptr ? column->nulls() : nulls;
  for (size_t i = 0; i < size; ++i) merged[i] = nulls[i] | own[i];
  if (column->layout() == Layout::kStruct) {
    for (ColumnPtr& child : ColumnAccess::children(*result)) child = WithNulls(child, nulls);
  }
  return result;
}

ColumnPtr NullColumn(const Type& type, size_t size) {
  ColumnBuilder builder(type, size);
  for (size_t i = 0; i < size; ++i) builder.AppendNull();
  return builder.Finish();
}

ColumnPtr StructColumn(std::vector<ColumnPtr> fields, size_t size, const uint8_t* nulls) {
  auto result = ColumnAccess::New(Layout::kStruct, size);
  ColumnAccess::children(*result) = std::move(fields);
  return WithNulls(result, nulls);
}

ColumnPtr ListColumn(std::span<const ListRef> lists, ColumnPtr elements, const uint8_t* nulls) {
  auto result = ColumnAccess::New(Layout::kList, lists.size());
  std::ranges::copy(lists, reinterpret_cast<ListRef*>(ColumnAccess::AllocateValues(*result)));
  ColumnAccess::children(*result).push_back(std::move(elements));
  return WithNulls(result, nulls);
}

int CompareValues(const Column& a, size_t row_a, const Column& b, size_t row_b) {
  if (a.IsNull(row_a) || b.IsNull(row_b)) return Order(!a.IsNull(row_a), !b.IsNull(row_b));
  switch (a.layout()) {
    case Layout::kByte:
      return Order(a.values<uint8_t>()[row_a], b.values<uint8_t>()[row_b]);
    case Layout::kInt64:
      return Order(a.values<int64_t>()[row_a], b.values<int64_t>()[row_b]);
    case Layout::kDouble: {
      const double x = a.values<double>()[row_a];
      const double y = b.values<double>()[row_b];
      return std::isnan(x) || std::isnan(y) ? Order(std::isnan(x), std::isnan(y)) : Order(x, y);
    }
    case Layout::kInt128:
      return Order(a.values<Int128>()[row_a], b.values<Int128>()[row_b]);
    case Layout::kString:
      return Order(a.text(row_a).compare(b.text(row_b)), 0);
    case Layout::kList:
      return CompareLists(a.child(0), a.values<ListRef>()[row_a], b.child(0), b.values<ListRef>()[row_b]);
    case Layout::kStruct:
      for (size_t field = 0; field < a.children().size(); ++field) {
        if (const int order = CompareValues(a.child(field), row_a, b.child(field), row_b)) return order;
      }
  }
  return 0;
}

}  // namespace millrace
