#include "common/columns/batch.h"

#include <algorithm>

#include "common/columns/column_access.h"
#include "common/columns/column_builder.h"

namespace millrace {
namespace {

// Applies `transform` to each column, once where a column stands twice in a row.
template <typename Transform>
Batch MapColumns(const Batch& batch, size_t rows, Transform transform) {
  Batch result{.rows = rows};
  result.columns.reserve(batch.columns.size());
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const ColumnPtr& column = batch.columns[i];
    const bool repeated = i > 0 && column == batch.columns[i - 1];
    result.columns.push_back(repeated ? result.columns.back() : column ? transform(column) : nullptr);
  }
  if (batch.changes) result.changes = transform(batch.changes);
  return result;
}

}  // namespace

std::string_view ShortName(Change change) {
  constexpr std::string_view kNames[] = {"+I", "-U", "+U", "-D"};
  return kNames[static_cast<size_t>(change)];
}

ColumnPtr ChangeColumn(std::span<const Change> changes) {
  auto column = ColumnAccess::New(Layout::kByte, changes.size());
  std::ranges::copy(changes, reinterpret_cast<Change*>(ColumnAccess::AllocateValues(*column)));
  return column;
}

Batch Slice(const Batch& batch, size_t offset, size_t rows) {
  return MapColumns(batch, rows, [&](const ColumnPtr& column) { return Slice(column, offset, rows); });
}

Batch Gather(const Batch& batch, RowIndices rows) {
  return MapColumns(batch, rows.size(), [&](const ColumnPtr& column) { return Gather(*column, rows); });
}

Batch Concatenate(std::span<const Batch> parts) {
  if (parts.size() == 1) return parts[0];
  Batch result;
  for (const Batch& part : parts) result.rows += part.rows;
  std::vector<ColumnPtr> pieces(parts.size());
  for (size_t column = 0; column < parts[0].columns.size(); ++column) {
    for (size_t i = 0; i < parts.size(); ++i) pieces[i] = parts[i].columns[column];
    result.columns.push_back(Concatenate(pieces));
  }
  if (std::ranges::any_of(parts, [](const Batch& part) { return part.changes != nullptr; })) {
    ColumnBuilder changes(Type::Boolean(), result.rows);
    for (const Batch& part : parts) {
      part.changes ? changes.AppendAll(*part.changes) : changes.ResizeZeroed(changes.size() + part.rows);
    }
    result.changes = changes.Finish();
  }
  return result;
}

std::vector<ColumnPtr> PickColumns(const Batch& batch, std::span<const int> positions) {
  std::vector<ColumnPtr> columns;
  columns.reserve(positions.size());
  for (const int position : positions) columns.push_back(batch.columns[position]);
  return columns;
}

void TrueRows(const Column& condition, std::vector<RowIndex>& rows) {
  const size_t size = condition.size();
  rows.resize(size);
  RowIndex* next = rows.data();
  const uint8_t* values = condition.values<uint8_t>();
  const uint8_t* nulls = condition.nulls();
  for (RowIndex row = 0; row < size; ++row) {
    *next = row;
    next += values[row] & ~(nulls != nullptr ? nulls[row] : 0) & 1;
  }
  rows.resize(next - rows.data());
}

}  // namespace millrace
