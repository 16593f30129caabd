#pragma once

#include "taskmanager/operators/aggregates/plans.h"

namespace millrace::aggregates {

// Computes OVER calls for rows that come in their final order. For each partition it keeps the accumulators of each
// frame, and the rows that have yet to leave a frame or to be seen by LAG.
class RunningFrames {
 public:
  // Rows that agree on `peer_columns` are peers. With none, no rows are.
  RunningFrames(const OverPlan& plan, std::vector<int> peer_columns, OperatorContext& context);

  const Keys& Encode(const Batch& batch);
  // Emits the rows with their results. A row's peers must be in the same batch.
  void Run(const Batch& batch, std::span<const int64_t> times);

  // Whether every call has a frame whose start moves.
  bool slides() const { return slides_; }
  // The time of the key's latest row, or kNoWatermark.
  int64_t LatestTime(Key key);
  // Forgets the partitions whose frames must all be empty by this time.
  void Expire(int64_t time);
  int64_t next_expiry() const { return expiries_.earliest(); }

 private:
  // A partition's value starts with this. Each frame follows, as its number of rows and the bytes of its accumulators.
  struct Header {
    int64_t rows;
    int64_t peer_runs;
    int64_t latest_time;
  };
  struct RunningFrame {
    FramePlan plan;
    Aggregator aggregator;
    int64_t reach;  // Rows or milliseconds.
    size_t offset;
    MapState* items;
    std::vector<Step> steps;
    std::vector<Entry*> item_entries;  // Of the batch's partitions that need one.
    size_t used_entries = 0;
  };
  struct Position {
    PositionCall plan;
    std::vector<int64_t> ranks;
    std::vector<RowIndex> sources;
  };
  class Partition;

  size_t AddFrames(const OverPlan& plan);
  void UseColumns(Call& call);
  bool NeedsItems(const RunningFrame& frame, const Entry* partition, size_t new_rows) const;
  void FindItems(RunningFrame& frame);
  void FindPeers(const Batch& batch, RowIndices rows);
  void Slide(RunningFrame& frame, Partition& partition);
  void Place(Position& position, Partition& partition);
  void Retain(Partition& partition);
  void Emit(Batch batch, Batch arguments);

  OperatorContext& context_;
  std::vector<int> key_columns_;
  std::vector<int> peer_columns_;
  size_t results_;
  std::vector<int> used_columns_;  // Of the input; the calls name positions in this list.
  std::vector<RunningFrame> frames_;
  std::vector<Position> positions_;
  size_t longest_lag_ = 0;
  bool slides_ = true;
  int64_t expiry_delay_ = 0;  // Negative where partitions never expire.
  ListState& state_;
  Timers& expiries_;
  KeyEncoder encoder_;
  RowCodec codec_;

  Keys keys_;
  EncodedRows encoded_;
  std::vector<Key> some_keys_;
  std::vector<Entry*> entries_;
  EntryGroups groups_;
  std::vector<size_t> peers_end_;      // For each new row of one partition.
  std::vector<const char*> recalled_;  // Earlier rows that are needed again. They count on from the batch's.
  std::vector<RowIndex> read_of_row_;
};

}  // namespace millrace::aggregates
