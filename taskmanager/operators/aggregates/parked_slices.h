#pragma once

#include "taskmanager/operators/aggregates/slice_merger.h"

namespace millrace::aggregates {

// A slice of its own costs kilobytes, and in batch mode or behind a slow watermark millions may be open. So slices can
// be parked: a lot is one state for a stretch of them, whose keys also hold the slice.
class ParkedSlices {
 public:
  ParkedSlices(const WindowPlan& window, Grouping& grouping, StateSpace& space);

  // A lot is known by its start.
  int64_t LotOf(int64_t slice) const { return window_.Floor(slice - 1, lot_length_); }
  bool HasLot(int64_t lot) const { return lots_.Find(lot) != nullptr; }
  // Or kEndOfTime.
  int64_t first_lot() const { return lots_.FirstFrom(); }

  // Applies rows of the loaded batch, which all belong in this lot.
  void Park(int64_t lot, RowIndices rows, const Keys& keys, std::span<const int64_t> slice_of_row);
  // Merges the first lot's groups into the states that `slice_at` gives, and drops it.
  void TakeFirstLot(SliceMerger& merger, const std::function<KeyedState&(int64_t)>& slice_at);

 private:
  // After the key's own bytes.
  struct Suffix {
    uint64_t hash;
    int64_t slice;
  };

  WindowPlan window_;
  int64_t lot_length_;
  Grouping& grouping_;
  StateSpace& space_;
  Slices<KeyedState> lots_;

  std::string bytes_;
  std::vector<Key> keys_;
};

}  // namespace millrace::aggregates
