#pragma once

#include "taskmanager/operators/aggregates/plans.h"

namespace millrace::aggregates {

// Whole partitions, one after another, each in its order.
struct SortedRows {
  Batch batch;
  // The row after each partition, and after each run of peers: rows of one partition that sort alike.
  std::vector<RowIndex> partition_ends;
  std::vector<RowIndex> peer_ends;

  // Rows are announced one by one with their sort keys, before the batch is set.
  void AddRow(std::string_view sort_key) {
    if (peer_ends.empty() || is_new_partition_ || sort_key != last_key_) peer_ends.push_back(0);
    peer_ends.back() = static_cast<RowIndex>(++batch.rows);
    last_key_ = sort_key;
    is_new_partition_ = false;
  }
  void EndPartition() {
    if (!std::exchange(is_new_partition_, true)) partition_ends.push_back(static_cast<RowIndex>(batch.rows));
  }

 private:
  std::string_view last_key_;
  bool is_new_partition_ = true;
};

// Computes any OVER calls for sorted rows. Each frame slides, so a row enters and leaves it once.
class FrameEvaluator {
 public:
  FrameEvaluator(const OverPlan& plan, OperatorContext& context);

  // One column for each call. There must be rows.
  std::vector<ColumnPtr> Evaluate(const SortedRows& rows);

 private:
  std::vector<RowIndex> FindBounds(const SortedRows& rows, const FramePlan& frame, bool upper) const;
  void EvaluateFrame(const SortedRows& rows, size_t index, std::vector<ColumnPtr>& results);

  OverPlan plan_;
  const Schema& schema_;
  std::vector<Aggregator> aggregators_;
  std::vector<ScratchGroups> scratch_;
};

// LAG or LEAD, given the row that each row looks at: one of the batch, or kNullRow for the row's own default.
ColumnPtr Shifted(const Call& call, const Batch& batch, std::vector<RowIndex> sources);

}  // namespace millrace::aggregates
