#include "taskmanager/operators/aggregates/slice_merger.h"

#include <algorithm>

#include "common/base/error.h"

namespace millrace::aggregates {

SliceMerger::SliceMerger(const WindowPlan& window, Slices<KeyedState> slices, Aggregator& aggregator, StateSpace& space)
    : window_(window), slices_(slices), aggregator_(aggregator), space_(space) {
  if (window.kind != WindowPlan::Kind::kHop) return;
  // A summary pays once several windows use it.
  for (int64_t length = window.step; length <= window.size / (2 * kFanOut);) {
    length *= kFanOut;
    levels_.push_back({length, aggregator.DeclareSlices(space, fmt::format("summaries {}", levels_.size()))});
  }
}

void SliceMerger::Merge(KeyedState& from, KeyedState& into) {
  from.Scan([&](std::span<Entry* const> entries) {
    keys_.resize(entries.size());
    std::ranges::transform(entries, keys_.begin(), &Entry::key);
    Merge(entries, keys_, into);
    if (entries.size() >= kBatchRows / 8) space_.ReleasePointers();
  });
}

void SliceMerger::Merge(std::span<Entry* const> from, std::span<const Key> keys, KeyedState& into) {
  into.FindOrInsert(keys, entries_);
  mergers_.resize(from.size());
  for (size_t i = 0; i < from.size(); ++i) mergers_[i] = {{into.Edit(entries_[i]), entries_[i]}, GroupOf(from[i])};
  aggregator_.Merge(mergers_, &into);
}

void SliceMerger::MergeRange(int64_t start, int64_t end, KeyedState& into, size_t usable_levels) {
  for (int64_t slice = slices_.FirstFrom(start + 1); slice <= end; slice = slices_.FirstFrom(slice + 1)) {
    KeyedState* part = slices_.Find(slice);
    for (size_t index = usable_levels; index-- > 0;) {
      const auto& [length, summaries] = levels_[index];
      const int64_t first = window_.Floor(slice - 1, length);
      if (first < start || first + length > end) continue;
      part = summaries.Find(first);
      if (part == nullptr) MergeRange(first, first + length, *(part = &summaries.At(first)), index);
      slice = first + length;
      break;
    }
    Merge(*part, into);
  }
}

void SliceMerger::Invalidate(int64_t slice) {
  for (const Level& level : levels_) level.summaries.Drop(window_.Floor(slice - 1, level.length));
}

void SliceMerger::DropBefore(int64_t time) {
  for (const Level& level : levels_) {
    while (level.summaries.FirstFrom() < time) level.summaries.Drop(level.summaries.FirstFrom());
  }
}

}  // namespace millrace::aggregates
