#include "common/columns/batch_size.h"

#include "common/base/error.h"

namespace millrace {
namespace {

constexpr size_t kPortionBytes = 8 << 20;

// What the rows from `begin` to `end` hold beyond their fixed width. It may stop counting once past `enough`.
size_t VaryingBytes(const Column& column, size_t begin, size_t end, size_t enough) {
  size_t bytes = 0;
  if (column.layout() == Layout::kString && !column.text_owners().empty()) {
    const StringRef* strings = column.values<StringRef>();
    for (size_t row = begin; row < end; ++row) bytes += strings[row].size();
    if (bytes <= enough || column.nulls() == nullptr) return bytes;
    for (size_t row = begin; row < end; ++row) bytes -= column.IsNull(row) ? strings[row].size() : 0;
  } else if (column.layout() == Layout::kList) {
    const Column& elements = column.child(0);
    const size_t width = WidthOf(elements.layout()) + sizeof(int64_t) * elements.children().size();
    for (size_t row = begin; row < end && bytes <= enough; ++row) {
      if (column.IsNull(row)) continue;
      const ListRef list = column.values<ListRef>()[row];
      bytes += list.size * width + VaryingBytes(elements, list.offset, list.offset + list.size, enough);
    }
  } else {
    for (const ColumnPtr& field : column.children()) bytes += VaryingBytes(*field, begin, end, enough);
  }
  return bytes;
}

bool Exceeds(const Batch& batch, size_t limit) {
  size_t bytes = 0;
  for (const ColumnPtr& column : batch.columns) bytes += VaryingBytes(*column, 0, batch.rows, limit);
  return bytes > limit;
}

}  // namespace

void ForEachPortion(const Batch& batch, size_t most_row_bytes, const std::function<void(const Batch&)>& take) {
  if (!Exceeds(batch, batch.rows == 1 ? most_row_bytes : kPortionBytes)) return take(batch);
  if (batch.rows == 1) Fail(Fault::kData, "a row is larger than the limit of {} MiB", most_row_bytes >> 20);
  const size_t half = batch.rows / 2;
  ForEachPortion(Slice(batch, 0, half), most_row_bytes, take);
  ForEachPortion(Slice(batch, half, batch.rows - half), most_row_bytes, take);
}

}  // namespace millrace
