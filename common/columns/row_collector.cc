#include "common/columns/row_collector.h"

#include <algorithm>
#include <utility>

#include "common/base/copy_text.h"
#include "common/columns/column_access.h"

namespace millrace {
namespace {

// Strings that are longer on average cost more to copy than to find.
constexpr size_t kLongestCopied = 512;

// These two give whether the rows are small.
bool AddStrings(const Column& column, RowIndices rows, StringRef* __restrict to, ColumnBuilder& out) {
  const StringRef* from = column.values<StringRef>();
  size_t bytes = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const StringRef& text = from[rows[i]];
    to[i] = text;
    bytes += text.is_inline() ? 0 : text.size();
  }
  if (bytes == 0) return true;
  if (bytes > kLongestCopied * rows.size()) {
    out.RetainTextOf(column);
    return false;
  }
  char* next = out.AllocateText(bytes);
  for (StringRef& text : std::span(to, rows.size())) {
    if (text.is_inline()) continue;
    const size_t size = text.size();
    CopyTextBytes(next, text.data(), size);
    Store(reinterpret_cast<char*>(&text) + sizeof(uint64_t), next);  // Its tail is the pointer.
    next += size;
  }
  return true;
}

bool AddRows(const Column& column, RowIndices rows, ColumnBuilder& out) {
  if (column.layout() == Layout::kList || column.layout() == Layout::kStruct) {
    out.AppendAll(*Gather(column, rows));
    return false;
  }
  const size_t first = out.size();
  out.Resize(first + rows.size());
  if (column.nulls() != nullptr) PickValues(column.nulls(), rows, out.nulls() + first);
  if (column.layout() == Layout::kString) return AddStrings(column, rows, out.values<StringRef>() + first, out);
  const size_t width = WidthOf(column.layout());
  if (width == 1) PickValues(column.values<uint8_t>(), rows, out.values<uint8_t>() + first);
  if (width == 8) PickValues(column.values<ListRef>(), rows, out.values<ListRef>() + first);
  if (width == 16) PickValues(column.values<StringRef>(), rows, out.values<StringRef>() + first);
  return true;
}

}  // namespace

void RowCollector::Add(const Batch& batch, RowIndices rows) {
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    if (i == columns_.size()) columns_.emplace_back(*batch.columns[i]);
    if (rows_ == 0) columns_[i].Reserve(std::max(last_rows_ + last_rows_ / 8, rows.size()));
    may_be_large_ |= !AddRows(*batch.columns[i], rows, columns_[i]);
  }
  if (batch.changes) {
    changes_.ResizeZeroed(rows_);
    AddRows(*batch.changes, rows, changes_);
  }
  rows_ += rows.size();
}

Batch RowCollector::Take() {
  Batch batch{.rows = last_rows_ = std::exchange(rows_, 0)};
  may_be_large_ = false;
  batch.columns.reserve(columns_.size());
  for (ColumnBuilder& column : columns_) batch.columns.push_back(column.Finish());
  if (changes_.size() != 0) {
    changes_.ResizeZeroed(batch.rows);
    batch.changes = changes_.Finish();
  }
  return batch;
}

}  // namespace millrace
