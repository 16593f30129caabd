#pragma once

#include "common/rows/keys.h"
#include "common/rows/sort_key.h"
#include "taskmanager/operators/operator.h"

// How the operators of this folder take rows in and hand them on.
namespace millrace::ordering {

std::vector<Type> InputTypes(const OperatorContext& context, std::span<const int> columns);
// The milliseconds of a timestamp column; kNoWatermark for NULL.
inline int64_t TimeAt(const Column& column, size_t row) {
  return column.IsNull(row) ? kNoWatermark : MillisOf(column.values<Int128>()[row]);
}
// As Gather, but free where `rows` are all rows in order.
Batch Select(const Batch& batch, RowIndices rows);
// The rows whose time is after `time`. The others are reported as late.
Batch DropRowsUpTo(int64_t time, int time_column, const Batch& batch, OperatorContext& context);
void AddRankOfOne(Batch& batch);

// Some columns of the input as keys.
class KeyReader {
 public:
  // The input was shuffled by the first `shuffled` columns, or by all.
  KeyReader(const OperatorContext& context, std::vector<int> columns, size_t shuffled = SIZE_MAX)
      : columns_(std::move(columns)), encoder_(InputTypes(context, columns_), std::min(shuffled, columns_.size())) {}

  // They hold until the next call.
  const Keys& Read(const Batch& batch) {
    encoder_.Encode(PickColumns(batch, columns_), batch.rows, keys_);
    return keys_;
  }
  const std::vector<int>& columns() const { return columns_; }
  const RowCodec& codec() const { return encoder_.codec(); }

 private:
  std::vector<int> columns_;
  KeyEncoder encoder_;
  Keys keys_;
};

// A key under which a map holds rows in order: a sort key, and then a number that settles ties.
class PlaceKey {
 public:
  static constexpr size_t kTieSize = 8;
  static std::string_view SortKeyOf(std::string_view place) { return place.substr(0, place.size() - kTieSize); }
  static uint64_t TieOf(std::string_view place) {
    return __builtin_bswap64(Load<uint64_t>(place.data() + place.size() - kTieSize));
  }

  // It holds until the next call.
  std::string_view Make(std::string_view sort_key, uint64_t tie);

 private:
  std::string bytes_;
};

// Takes whole input rows to their stored form, and collects such rows as the output.
class RowWriter {
 public:
  RowWriter(OperatorContext& context, bool emit_rank)
      : context_(context), codec_(TypesOf(context.input_schema(0))), emit_rank_(emit_rank) {}

  // They hold until the next call.
  const EncodedRows& Encode(const Batch& batch) {
    codec_.Encode(batch.columns, batch.rows, encoded_);
    return encoded_;
  }
  void Add(Change change, const char* row, int64_t rank = 1) {
    rows_.push_back(row);
    changes_.push_back(change);
    ranks_.push_back(rank);
  }
  size_t size() const { return rows_.size(); }
  // Strings are copied unless `owner` keeps the rows.
  void Emit(const Owner& owner);

 private:
  OperatorContext& context_;
  RowCodec codec_;
  bool emit_rank_;
  EncodedRows encoded_;
  std::vector<const char*> rows_;
  std::vector<Change> changes_;
  std::vector<int64_t> ranks_;
};

// nullptr if all are inserts.
ColumnPtr ChangesOrNull(std::span<const Change> changes);

}  // namespace millrace::ordering
