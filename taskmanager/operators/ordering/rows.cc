#include "taskmanager/operators/ordering/rows.h"

#include <algorithm>

#include "common/base/copy.h"
#include "common/columns/column_builder.h"

namespace millrace::ordering {

std::vector<Type> InputTypes(const OperatorContext& context, std::span<const int> columns) {
  std::vector<Type> types;
  for (const int column : columns) types.push_back(context.input_schema(0)[column].type);
  return types;
}

Batch Select(const Batch& batch, RowIndices rows) {
  const bool all = rows.size() == batch.rows && std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end();
  return all ? batch : Gather(batch, rows);
}

Batch DropRowsUpTo(int64_t time, int time_column, const Batch& batch, OperatorContext& context) {
  std::vector<RowIndex> on_time;
  std::vector<RowIndex> late;
  on_time.reserve(batch.rows);
  for (RowIndex row = 0; row < batch.rows; ++row) {
    (TimeAt(*batch.columns[time_column], row) > time ? on_time : late).push_back(row);
  }
  if (!late.empty()) context.DropLate(0, batch, late);
  return Select(batch, on_time);
}

void AddRankOfOne(Batch& batch) {
  batch.columns.push_back(Repeat(*Int64Literal(Type::BigInt(), 1)->literal, 0, batch.rows));
}

std::string_view PlaceKey::Make(std::string_view sort_key, uint64_t tie) {
  const size_t size = sort_key.size() + kTieSize;
  if (bytes_.size() < size) bytes_.resize(size);
  if (!sort_key.empty()) CopyBytes(bytes_.data(), sort_key.data(), sort_key.size());
  Store(bytes_.data() + sort_key.size(), __builtin_bswap64(tie));
  return {bytes_.data(), size};
}

ColumnPtr ChangesOrNull(std::span<const Change> changes) {
  return std::ranges::count(changes, Change::kInsert) == std::ssize(changes) ? nullptr : ChangeColumn(changes);
}

void RowWriter::Emit(const Owner& owner) {
  for (size_t begin = 0, count = 0; begin < rows_.size(); begin += count) {
    count = std::min(kBatchRows, rows_.size() - begin);
    Batch batch{count, codec_.Decode(std::span(rows_).subspan(begin, count), owner),
                ChangesOrNull(std::span(changes_).subspan(begin, count))};
    if (emit_rank_) {
      ColumnBuilder ranks(Type::BigInt(), count);
      ranks.Resize(count);
      std::copy_n(ranks_.data() + begin, count, ranks.values<int64_t>());
      batch.columns.push_back(ranks.Finish());
    }
    context_.Emit(batch);
  }
  rows_.clear();
  changes_.clear();
  ranks_.clear();
}

}  // namespace millrace::ordering
