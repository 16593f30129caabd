#include <algorithm>
#include <numeric>

#include "taskmanager/operators/aggregates/running_frames.h"

namespace millrace::aggregates {
namespace {

class ProcessingTimeOver final : public Operator {
 public:
  ProcessingTimeOver(const OverPlan& plan, OperatorContext& context) : context_(context), frames_(plan, {}, context) {}

  void Process(int /*port*/, const Batch& batch) override {
    now_ = std::max(now_, WallMillis());
    times_.assign(batch.rows, now_);
    frames_.Run(batch, times_);
    AskToWake();
  }
  void OnProcessingTime(int64_t wall_millis) override {
    frames_.Expire(wall_millis);
    AskToWake();
  }

 private:
  void AskToWake() {
    if (frames_.next_expiry() != kEndOfTime) context_.WakeAt(frames_.next_expiry());
  }

  OperatorContext& context_;
  RunningFrames frames_;
  int64_t now_ = 0;
  std::vector<int64_t> times_;
};

std::vector<int> ColumnsOf(std::span<const SortColumn> order) {
  std::vector<int> columns;
  for (const SortColumn& sort : order) columns.push_back(sort.column);
  return columns;
}

// Holds rows until the watermark has passed them. They wait in buckets, one for each key group and stretch of time, so
// that a row costs an append and not a timer. A bucket's value is the time of its timer; a row is its time, then
// itself.
class EventTimeOver final : public Operator {
 public:
  EventTimeOver(const OverPlan& plan, OperatorContext& context)
      : context_(context),
        time_column_(plan.order.at(0).column),
        tie_breakers_(plan.order.begin() + 1, plan.order.end()),
        frames_(plan, ColumnsOf(plan.order), context),
        codec_(TypesOf(context.input_schema(0))),
        buckets_(context.state().Declare<ListState>("waiting", {.value_size = sizeof(int64_t)})),
        timers_(context.state().DeclareTimers("waiting until")) {}

  void Process(int /*port*/, const Batch& batch) override {
    const Keys& keys = frames_.Encode(batch);
    codec_.Encode(batch.columns, batch.rows, encoded_);
    const Column& times = *batch.columns[time_column_];
    names_.resize(batch.rows);
    bucket_keys_.clear();
    accepted_.clear();
    late_.clear();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      const int64_t time = MillisOf(times.values<Int128>()[row]);
      // As in Flink, frames that slide take a late row if it is still the latest of its partition.
      if (times.IsNull(row) ||
          (time <= context_.watermark() && !(frames_.slides() && time > frames_.LatestTime(keys[row])))) {
        late_.push_back(row);
        continue;
      }
      names_[row] = static_cast<uint64_t>(time >> kBucketBits) << kKeyGroupBits | KeyGroupOf(keys.hashes[row]);
      bucket_keys_.push_back({{reinterpret_cast<const char*>(&names_[row]), sizeof(uint64_t)},
                              ExtendHash(names_[row] << (64 - kKeyGroupBits), names_[row])});
      accepted_.push_back(row);
    }
    buckets_.FindOrInsert(bucket_keys_, entries_);
    for (size_t i = 0; i < accepted_.size(); ++i) {
      Hold(entries_[i], MillisOf(times.values<Int128>()[accepted_[i]]), encoded_[accepted_[i]]);
    }
    if (!late_.empty()) context_.DropLate(0, batch, late_);
  }

  void OnWatermark(int64_t watermark) override {
    std::vector<Timer> due;
    while (timers_.PopDue(watermark, due, kKeyGroups)) {
      for (const Timer& timer : due) {
        TakeRipe(buckets_.Find(timer.key), watermark);
        if (ripe_.size() >= kBatchRows) RunRipe();
      }
      RunRipe();
      context_.state().ReleasePointers();
    }
    if (watermark != kEndOfTime) frames_.Expire(watermark);
  }

 private:
  static constexpr int kBucketBits = 10;

  struct Ripe {
    int64_t time;
    const char* row;
  };

  static int64_t TimeOf(const StoredRow& row) { return Load<int64_t>(row.data()); }

  void Hold(Entry* bucket, int64_t time, std::string_view row) {
    if (ListState::Rows(bucket).empty()) {
      SetTimer(bucket, time);
    } else if (const auto timer = Load<int64_t>(bucket->data()); time < timer) {
      timers_.Cancel(timer, bucket->key());
      SetTimer(bucket, time);
    }
    char* bytes = buckets_.Append(bucket, sizeof time + row.size());
    Store(bytes, time);
    row.copy(bytes + sizeof time, row.size());
  }
  void SetTimer(Entry* bucket, int64_t time) {
    Store(buckets_.Edit(bucket), time);
    timers_.Set(time, bucket->key());
  }

  void TakeRipe(Entry* bucket, int64_t watermark) {
    int64_t next = kEndOfTime;
    for (const StoredRow* row : ListState::Rows(bucket)) {
      const int64_t time = TimeOf(*row);
      time <= watermark ? ripe_.push_back({time, row->data() + sizeof time}) : void(next = std::min(next, time));
    }
    if (next == kEndOfTime) return buckets_.Erase(bucket);
    buckets_.RemoveIf(bucket, [&](const StoredRow& row) { return TimeOf(row) <= watermark; });
    SetTimer(bucket, next);
  }

  void RunRipe() {
    if (ripe_.empty()) return;
    if (!std::ranges::is_sorted(ripe_, {}, &Ripe::time)) std::ranges::stable_sort(ripe_, {}, &Ripe::time);
    std::vector<const char*> rows(ripe_.size());
    std::vector<int64_t> times(ripe_.size());
    std::ranges::transform(ripe_, rows.begin(), &Ripe::row);
    std::ranges::transform(ripe_, times.begin(), &Ripe::time);
    ripe_.clear();
    Batch batch{rows.size(), codec_.Decode(rows)};
    if (!tie_breakers_.empty()) batch = BreakTies(batch, times);
    frames_.Run(batch, times);
  }

  Batch BreakTies(const Batch& batch, std::span<const int64_t> times) {
    EncodeSortKeys(batch.columns, batch.rows, tie_breakers_, encoded_);
    std::vector<RowIndex> order(batch.rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](RowIndex row) { return std::pair(times[row], encoded_[row]); });
    return Gather(batch, order);
  }

  OperatorContext& context_;
  int time_column_;
  std::vector<SortColumn> tie_breakers_;
  RunningFrames frames_;
  RowCodec codec_;
  ListState& buckets_;
  Timers& timers_;

  EncodedRows encoded_;
  std::vector<uint64_t> names_;
  std::vector<Key> bucket_keys_;
  std::vector<Entry*> entries_;
  std::vector<RowIndex> accepted_;
  std::vector<RowIndex> late_;
  std::vector<Ripe> ripe_;
};

}  // namespace

std::unique_ptr<Operator> MakeEventTimeOver(const OverPlan& plan, OperatorContext& context) {
  return std::make_unique<EventTimeOver>(plan, context);
}

std::unique_ptr<Operator> MakeProcessingTimeOver(const OverPlan& plan, OperatorContext& context) {
  return std::make_unique<ProcessingTimeOver>(plan, context);
}

}  // namespace millrace::aggregates
