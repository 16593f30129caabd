#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "taskmanager/operators/aggregates/parked_slices.h"

namespace millrace::aggregates {
namespace {

using Kind = WindowPlan::Kind;

// The end of the first window that has not been emitted. Windows that overlap need it after a restore, since the slices
// of an emitted one are still there. It is kept for each key group, so it holds at any parallelism.
class Progress {
 public:
  explicit Progress(OperatorContext& context)
      : state_(context.state().Declare<ValueState>("progress", {.value_size = sizeof(int64_t)})),
        key_groups_(KeyGroupsOf(context)) {}

  // Gives the lowest.
  int64_t Restore() {
    int64_t lowest = kEndOfTime;
    for (int group = key_groups_.begin; group < key_groups_.end; ++group) {
      const char name = static_cast<char>(group);
      const Entry* entry = state_.Find(KeyInGroup(group, {&name, 1}));
      restored_[group] = entry == nullptr ? kNoWatermark : Load<int64_t>(entry->data());
      lowest = std::min(lowest, restored_[group]);
    }
    return saved_ = lowest;
  }
  bool WasEmitted(int64_t end, uint64_t hash) const { return end < restored_[KeyGroupOf(hash)]; }

  void Save(int64_t end) {
    if (std::exchange(saved_, end) == end) return;
    for (int group = key_groups_.begin; group < key_groups_.end; ++group) {
      const char name = static_cast<char>(group);
      Store(state_.Edit(state_.FindOrInsert(KeyInGroup(group, {&name, 1}))), std::max(end, restored_[group]));
    }
  }

 private:
  ValueState& state_;
  KeyGroupRange key_groups_;
  std::array<int64_t, kKeyGroups> restored_{};
  int64_t saved_ = kNoWatermark;
};

// TUMBLE, HOP, CUMULATE and attached windows. A row is added to one slice, however many windows hold it.
class WindowAggregate final : public Operator {
 public:
  WindowAggregate(const AggregatePlan& plan, OperatorContext& context)
      : context_(context),
        window_(*plan.window),
        clock_(window_, context),
        grouping_(plan, context,
                  window_.kind == Kind::kAttached ? std::vector{window_.start_column} : std::vector<int>()),
        key_count_(plan.keys.size()),
        slices_(grouping_.aggregator().DeclareSlices(context.state(), "slices")),
        merged_(grouping_.aggregator().DeclareSlices(context.state(), "merged")),
        merger_(window_, slices_, grouping_.aggregator(), context.state()),
        parked_(window_, grouping_, context.state()),
        progress_(context) {}

  void Process(int /*port*/, const Batch& batch) override {
    Start();
    if (!window_.in_processing_time()) Pass(clock_.ClosedBy(context_.watermark()));
    clock_.ReadSlices(batch, slice_of_row_);
    const Keys& keys = grouping_.Load(batch);
    const int64_t first = slice_of_row_[0];
    if (first >= next_end_ && first != WindowClock::kNoTime && !window_.overlaps() && !Parks(first) &&
        std::ranges::count(slice_of_row_, first) == static_cast<ptrdiff_t>(batch.rows)) {
      grouping_.ApplyAll(SliceAt(first));
    } else {
      ApplyBySlice(batch, keys);
    }
    AskToWake();
  }

  void Flush() override {
    if (window_.overlaps() && has_started_ && next_end_ != kEndOfTime) progress_.Save(next_end_);
  }

  void OnWatermark(int64_t watermark) override {
    if (!window_.in_processing_time() || watermark == kEndOfTime) Close(clock_.ClosedBy(watermark));
  }
  void OnProcessingTime(int64_t /*wall_millis*/) override {
    if (!window_.in_processing_time() || context_.watermark() == kEndOfTime) return;
    Close(clock_.ClosedBy(clock_.Now() - 1));
    AskToWake();
  }

 private:
  static constexpr size_t kMostSlices = 256;

  // A slice, or a lot of parked ones.
  using Place = std::pair<int64_t, bool>;

  void Start() {
    if (std::exchange(has_started_, true)) return;
    if (window_.overlaps()) next_end_ = progress_.Restore();
    for (int64_t slice = slices_.FirstFrom(); slice != kEndOfTime; slice = slices_.FirstFrom(slice + 1)) ++slice_count_;
    // Those of a snapshot may cover only some of this subtask's keys.
    merger_.DropBefore(kEndOfTime);
  }
  void Pass(int64_t closed) {
    if (closed == kNoWatermark) return;
    next_end_ = closed == kEndOfTime ? closed : std::max(next_end_, window_.EndFrom(closed + 1));
  }

  KeyedState& SliceAt(int64_t slice) {
    slice_count_ += slices_.Find(slice) == nullptr;
    if (slice < next_end_) merger_.Invalidate(slice);
    return slices_.At(slice);
  }
  void DropSlice(int64_t slice) {
    slices_.Drop(slice);
    --slice_count_;
  }
  // Once a lot is there it takes all its rows, which keeps them in order. A retraction would then miss its row.
  bool Parks(int64_t slice) const {
    if (window_.in_processing_time() || context_.input_updates(0)) return false;
    return parked_.HasLot(parked_.LotOf(slice)) ||
           (slice_count_ + bucket_of_place_.size() >= kMostSlices && slices_.Find(slice) == nullptr);
  }

  void ApplyBySlice(const Batch& batch, const Keys& keys) {
    late_.clear();
    std::vector<RowIndex>* bucket = nullptr;
    int64_t given = 0;
    int64_t slice = 0;
    for (RowIndex row = 0; row < batch.rows; ++row) {
      if (row == 0 || slice_of_row_[row] != given) bucket = BucketFor(slice = given = slice_of_row_[row]);
      slice_of_row_[row] = slice;
      if (bucket != nullptr) bucket->push_back(row);
    }
    for (const auto& [place, index] : bucket_of_place_) {
      const auto [time, is_lot] = place;
      is_lot ? parked_.Park(time, buckets_[index], keys, slice_of_row_)
             : grouping_.ApplyRows(buckets_[index], SliceAt(time));
      buckets_[index].clear();
    }
    bucket_of_place_.clear();
    if (!late_.empty()) context_.DropLate(0, batch, late_);
  }

  // Where the rows of a slice go; nullptr if they are in no window. It may move them to a later slice.
  std::vector<RowIndex>* BucketFor(int64_t& slice) {
    if (slice == WindowClock::kNoTime) return nullptr;
    if (slice < next_end_ || window_.size < window_.step) {
      // The wall clock can be set back.
      if (window_.in_processing_time() && window_.EndFrom(slice) < next_end_) slice = next_end_;
      const int64_t last_end = window_.LastEndFor(slice - 1);
      if (last_end < slice) return nullptr;
      if (last_end < next_end_) return &late_;
      if (window_.kind == Kind::kCumulate) slice = next_end_;
    }
    if (const auto known = bucket_of_place_.find(Place{slice, false}); known != bucket_of_place_.end())
      return &buckets_[known->second];
    const Place place = Parks(slice) ? Place{parked_.LotOf(slice), true} : Place{slice, false};
    const size_t index = bucket_of_place_.try_emplace(place, bucket_of_place_.size()).first->second;
    if (index == buckets_.size()) buckets_.emplace_back();
    return &buckets_[index];
  }

  int64_t NextWindow() const { return window_.EndFrom(std::max(slices_.FirstFrom(), next_end_)); }
  void AskToWake() {
    if (window_.in_processing_time() && !slices_.empty()) context_.WakeAt(clock_.ClosingWatermark(NextWindow()) + 1);
  }

  void Close(int64_t closed) {
    Start();
    while (true) {
      const int64_t end = slices_.empty() ? kEndOfTime : NextWindow();
      if (parked_.first_lot() < std::min(end, closed)) {
        parked_.TakeFirstLot(merger_, [&](int64_t slice) -> KeyedState& { return SliceAt(slice); });
        continue;
      }
      if (slices_.empty() || end > closed) break;
      EmitWindow(end);
      next_end_ = end + window_.step;
      while (!slices_.empty() && window_.LastEndFor(slices_.FirstFrom() - 1) <= end) DropSlice(slices_.FirstFrom());
      merger_.DropBefore(window_.StartOf(next_end_));
      context_.state().ReleasePointers();
    }
    EmitCollected();
    Pass(closed);
  }

  // A CUMULATE window's first slice takes in the others, and stands for them from then on.
  void EmitWindow(int64_t end) {
    const auto collect = [&](std::span<Entry* const> entries) { Collect(entries, end); };
    const int64_t first = slices_.FirstFrom();
    if (window_.kind == Kind::kHop && slices_.FirstFrom(first + 1) <= end) {
      merger_.MergeRange(window_.StartOf(end), end, merged_.At(0));
      merged_.At(0).Scan(collect);
      return merged_.Drop(0);
    }
    for (int64_t slice = slices_.FirstFrom(first + 1); slice <= end; slice = slices_.FirstFrom(first + 1)) {
      merger_.Merge(slices_.At(slice), slices_.At(first));
      DropSlice(slice);
    }
    slices_.At(first).Scan(collect);
  }

  void Collect(std::span<Entry* const> entries, int64_t end) {
    entries_.clear();
    for (Entry* entry : entries) {
      if (window_.overlaps() && progress_.WasEmitted(end, entry->key().hash)) continue;
      if (Aggregator::RowsIn(entry->data()) > 0) entries_.push_back(entry);
    }
    if (entries_.empty()) return;
    Batch& batch = collected_.emplace_back(grouping_.Read(entries_));
    columns_.Append(window_.StartOf(end), end, clock_.TimeOf(end), batch.rows);
    columns_.FinishInto(batch);
    if (window_.kind == Kind::kAttached) {
      batch.columns.end()[-3] = batch.columns[key_count_];
      batch.columns.erase(batch.columns.begin() + static_cast<ptrdiff_t>(key_count_));
    }
    collected_rows_ += batch.rows;
    if (collected_rows_ >= kBatchRows / 4) EmitCollected();
  }

  // Small windows leave together.
  void EmitCollected() {
    if (!collected_.empty()) context_.Emit(Concatenate(collected_));
    collected_.clear();
    collected_rows_ = 0;
  }

  OperatorContext& context_;
  WindowPlan window_;
  WindowClock clock_;
  Grouping grouping_;
  size_t key_count_;
  Slices<KeyedState> slices_;
  Slices<KeyedState> merged_;  // Empty between calls.
  SliceMerger merger_;
  ParkedSlices parked_;
  Progress progress_;
  bool has_started_ = false;
  size_t slice_count_ = 0;
  int64_t next_end_ = kNoWatermark;  // Of the first window that is open.

  std::vector<int64_t> slice_of_row_;
  absl::flat_hash_map<Place, size_t> bucket_of_place_;
  std::vector<std::vector<RowIndex>> buckets_;
  std::vector<RowIndex> late_;
  std::vector<Entry*> entries_;
  WindowColumns columns_;
  std::vector<Batch> collected_;
  size_t collected_rows_ = 0;
};

}  // namespace

std::unique_ptr<Operator> MakeWindowAggregate(const AggregatePlan& plan, OperatorContext& context) {
  return std::make_unique<WindowAggregate>(plan, context);
}

}  // namespace millrace::aggregates
