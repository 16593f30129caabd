#pragma once

#include "taskmanager/operators/aggregates/grouping.h"

namespace millrace::aggregates {

// Puts a window together from its slices. Where a HOP window has many, it keeps summaries of 8 slices, of 8 such
// summaries and so on, and a window costs the logarithm of its length. Summaries are only a cache.
class SliceMerger {
 public:
  SliceMerger(const WindowPlan& window, Slices<KeyedState> slices, Aggregator& aggregator, StateSpace& space);

  void Merge(KeyedState& from, KeyedState& into);
  void Merge(std::span<Entry* const> from, std::span<const Key> keys, KeyedState& into);
  // Adds the slices that lie between these times, in their order.
  void MergeRange(int64_t start, int64_t end, KeyedState& into) { MergeRange(start, end, into, levels_.size()); }

  // A late row has changed this slice.
  void Invalidate(int64_t slice);
  // Drops the summaries that start before this time.
  void DropBefore(int64_t time);

 private:
  static constexpr int64_t kFanOut = 8;

  struct Level {
    int64_t length;
    Slices<KeyedState> summaries;  // Under their starts.
  };

  void MergeRange(int64_t start, int64_t end, KeyedState& into, size_t usable_levels);

  WindowPlan window_;
  Slices<KeyedState> slices_;
  Aggregator& aggregator_;
  StateSpace& space_;
  std::vector<Level> levels_;

  std::vector<Key> keys_;
  std::vector<Entry*> entries_;
  std::vector<Merger> mergers_;
};

}  // namespace millrace::aggregates
