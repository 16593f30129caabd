#include "taskmanager/task/source_driver.h"

#include "common/base/error.h"
#include "common/columns/batch_wire.h"
#include "common/expressions/expr_proto.h"

namespace millrace {
namespace {

// Bounded splits beyond this many are closed, and opened again at their position when their turn comes.
constexpr size_t kMostOpenReaders = 128;
constexpr int64_t kMarkerIntervalMicros = 100'000;
constexpr int64_t kProgressIntervalMs = 100;

// A VALUES clause, as a table of one split.
class ValuesSource final : public TableSource {
 public:
  explicit ValuesSource(const std::string& encoded) : rows_(DecodeBatch(std::make_shared<std::string>(encoded))) {}

  std::vector<proto::Split> ListSplits(int /*parallelism*/) override { return {proto::Split()}; }
  int64_t discovery_interval_ms() const override { return 0; }
  bool has_endless_splits() const override { return false; }
  std::unique_ptr<SplitReader> Open(const proto::Split& /*split*/, const std::string& position) override {
    return std::make_unique<Reader>(rows_, position.empty() ? 0 : std::stoull(position));
  }

 private:
  class Reader final : public SplitReader {
   public:
    Reader(const Batch& rows, size_t next) : rows_(rows), next_(next) {}
    Progress Read(Batch& batch) override {
      if (next_ == rows_.rows) return Progress::kEnd;
      batch = Slice(rows_, next_, std::min(kBatchRows, rows_.rows - next_));
      next_ += batch.rows;
      return Progress::kRows;
    }
    std::string Position() const override { return std::to_string(next_); }

   private:
    const Batch& rows_;
    size_t next_;
  };

  const Batch rows_;
};

Schema ScanSchema(const proto::Scan& scan) {
  Schema schema = FromProto(scan.columns());
  for (Field& field : FromProto(scan.metadata())) schema.push_back(std::move(field));
  return schema;
}

}  // namespace

SourceDriver::SourceDriver(const TaskEnvironment& environment, NodeRunner& source)
    : environment_(environment),
      source_(source),
      spec_(source.node().source()),
      table_(spec_.has_scan() ? MakeTableSource(spec_.scan(), source) : std::make_unique<ValuesSource>(spec_.values())),
      columns_(ScanSchema(spec_.scan()), nullptr, FromProto(spec_.columns()), source),
      pace_(static_cast<double>(environment.deployment.source_rows_per_second()) / source.info().parallelism) {
  if (environment.wrap_source) table_ = environment.wrap_source(std::move(table_), source);
  if (spec_.has_watermarking()) assigner_.emplace(spec_.watermarking(), spec_.scan().table().name(), source);
  const SubtaskInfo& info = source.info();
  for (const proto::NewSplits& splits : environment.deployment.splits()) {
    if (splits.node() == info.node && splits.subtask() == info.subtask) AddSplits(splits);
  }
}

void SourceDriver::AddSplits(const proto::NewSplits& splits) {
  for (const proto::SplitState& state : splits.splits()) {
    const SplitClock clock{state.has_watermark() ? state.watermark() : kNoWatermark,
                           state.has_highest_watermark() ? state.highest_watermark() : kNoWatermark};
    splits_.push_back({.spec = state.split(),
                       .position = state.position(),
                       .unsent = RestoreUnsent(state),
                       .clock = clock,
                       .finished = state.finished()});
    highest_watermark_ = std::max(highest_watermark_, clock.watermark);
    if (state.finished()) continue;
    ++unfinished_;
    weight_ += state.split().weight();
    holding_.emplace(clock.watermark, splits_.size() - 1);
    MakeReady(splits_.size() - 1);
  }
}

// With a watermark the split furthest behind is read; else endless splits in turn, and bounded ones in their order.
void SourceDriver::MakeReady(size_t index) {
  const bool by_watermark = assigner_ && !table_->has_ordered_splits();
  ready_.emplace(by_watermark ? splits_[index].clock.watermark : table_->has_endless_splits() ? turn_++ : 0, index);
}

void SourceDriver::OnWake() {
  for (const size_t index : waiting_) MakeReady(index);
  waiting_.clear();
}

SourceDriver::Progress SourceDriver::Step() {
  if (unfinished_ == 0 && table_->discovery_interval_ms() == 0) {
    ReportWatermark();
    ReportProgress(WallMillis());
    return Progress::kEnded;
  }
  // A bounded split that is slow to answer is waited for, so that splits are read in the same order every time.
  const bool must_wait = !waiting_.empty() && !table_->has_endless_splits();
  const bool too_far_ahead =
      !ready_.empty() && !spec_.watermarking().alignment_group().empty() && ready_.begin()->first > watermark_limit_;
  waits_for_rate_ = !pace_.allows_now();
  if (ready_.empty() || must_wait || too_far_ahead || waits_for_rate_) {
    MergeWatermarks();
    ReportWatermark();
    return Progress::kNothingReady;
  }
  return ReadSplit(ready_.extract(ready_.begin()).value().second);
}

SourceDriver::Progress SourceDriver::ReadSplit(size_t index) {
  Split& split = splits_[index];
  if (!split.reader) OpenReader(index);
  switch (split.unsent.rows > 0 ? SplitReader::Progress::kRows : split.reader->Read(split.unsent)) {
    case SplitReader::Progress::kRows:
      if (split.unsent.rows > 0) SendSome(index);
      source_.Emit({});  // Sends on the dead letters of a batch that had nothing else.
      MakeReady(index);
      break;
    case SplitReader::Progress::kNothingYet:
      waiting_.push_back(index);
      if (split.silent_since == kEndOfTime) split.silent_since = WallMillis();
      if (table_->has_endless_splits()) CatchUp(index);
      break;
    case SplitReader::Progress::kEnd:
      Finish(index);
      break;
  }
  return Progress::kRead;
}

void SourceDriver::OpenReader(size_t index) {
  if (open_.size() >= kMostOpenReaders && !table_->has_endless_splits()) {
    const size_t ahead = std::ranges::max(open_, {}, [&](size_t open) { return splits_[open].clock.watermark; });
    splits_[ahead].position = splits_[ahead].reader->Position();
    splits_[ahead].reader.reset();
    open_.erase(ahead);
  }
  splits_[index].reader = table_->Open(splits_[index].spec, splits_[index].position);
  open_.insert(index);
}

void SourceDriver::SendSome(size_t index) {
  Batch batch = std::exchange(splits_[index].unsent, {});
  if (const size_t rows = pace_.batch_rows(); batch.rows > rows) {
    splits_[index].unsent = Slice(batch, rows, batch.rows - rows);
    batch = Slice(batch, 0, rows);
  }
  const int64_t start = WallMicros();
  EmitRows(index, columns_.Apply(batch));
  last_rows_at_ = WallMillis();
  pace_.OnSent(batch.rows, start / 1000, last_rows_at_);
  if (start < next_marker_at_) return;
  next_marker_at_ = start + kMarkerIntervalMicros;
  source_.PassMarker(start);
}

void SourceDriver::SendUnsentRows() {
  for (size_t index = 0; index < splits_.size(); ++index) {
    while (splits_[index].unsent.rows > 0) SendSome(index);
  }
}

Batch SourceDriver::RestoreUnsent(const proto::SplitState& state) const {
  if (state.unsent().empty()) return {};
  if (FromProto(state.unsent_columns()) != ScanSchema(spec_.scan())) {
    Fail(Fault::kUser,
         "the checkpoint holds rows of table {} with other columns than this query reads; restore it with "
         "the query that took it, and stop that with a savepoint",
         spec_.scan().table().name());
  }
  return DecodeBatch(std::make_shared<std::string>(state.unsent()));
}

void SourceDriver::EmitRows(size_t index, const Batch& batch) {
  if (batch.rows == 0) return;
  Split& split = splits_[index];
  split.silent_since = kEndOfTime;
  split.idle = idle_ = false;
  if (!assigner_) return source_.Emit(batch);
  holding_.erase({split.clock.watermark, index});
  assigner_->Emit(batch, split.clock, holding_.empty() ? kEndOfTime : holding_.begin()->first);
  holding_.emplace(split.clock.watermark, index);
  highest_watermark_ = std::max(highest_watermark_, split.clock.watermark);
  if (!assigner_->defers()) MergeWatermarks();
}

void SourceDriver::CatchUp(size_t index) {
  SplitClock& clock = splits_[index].clock;
  if (clock.watermark == clock.highest) return;
  if (holding_.erase({clock.watermark, index}) > 0) holding_.emplace(clock.highest, index);
  clock.watermark = clock.highest;
  highest_watermark_ = std::max(highest_watermark_, clock.watermark);
  MergeWatermarks();
}

void SourceDriver::Finish(size_t index) {
  Split& split = splits_[index];
  holding_.erase({split.clock.watermark, index});
  split.clock.watermark = split.clock.highest;
  highest_watermark_ = std::max(highest_watermark_, split.clock.watermark);
  split.finished = true;
  finished_weight_ += split.spec.weight();
  // A stream's reader stays, to be told when its last position is committed.
  if (!table_->has_endless_splits()) split.reader.reset();
  split.position.clear();
  open_.erase(index);
  if (--unfinished_ > 0) MergeWatermarks();
}

void SourceDriver::MergeWatermarks() {
  if (!assigner_) return;
  if (!holding_.empty()) return source_.AdvanceWatermark(holding_.begin()->first);
  if (std::exchange(idle_, true)) return;
  source_.AdvanceWatermark(highest_watermark_);
  source_.MarkIdle();
}

int64_t SourceDriver::Tick(int64_t wall_millis) {
  if (wall_millis >= next_report_at_) ReportProgress(wall_millis);
  const int64_t timeout = spec_.watermarking().idle_timeout_ms();
  int64_t next = waits_for_rate_ ? pace_.next_at() : kEndOfTime;
  if (timeout == 0) return next;
  for (const size_t index : waiting_) {
    Split& split = splits_[index];
    if (split.idle) continue;
    if (wall_millis - split.silent_since < timeout) {
      next = std::min(next, split.silent_since + timeout);
      continue;
    }
    split.idle = true;
    holding_.erase({split.clock.watermark, index});
    MergeWatermarks();
  }
  return next;
}

void SourceDriver::ReportWatermark() {
  if (spec_.watermarking().alignment_group().empty()) return;
  const int64_t watermark = holding_.empty() ? kEndOfTime : holding_.begin()->first;
  if (std::exchange(reported_watermark_, watermark) == watermark) return;
  proto::WorkerEvent event;
  event.mutable_source_watermark()->set_node(source_.info().node);
  event.mutable_source_watermark()->set_subtask(source_.info().subtask);
  event.mutable_source_watermark()->set_watermark(watermark);
  environment_.Send(std::move(event));
}

void SourceDriver::ReportProgress(int64_t wall_millis) {
  next_report_at_ = wall_millis + kProgressIntervalMs;
  proto::SourceProgress progress;
  progress.set_splits(std::ssize(splits_));
  progress.set_unfinished_splits(static_cast<int64_t>(unfinished_));
  progress.set_weight(weight_);
  int64_t weight_read = finished_weight_;
  for (const size_t index : open_) weight_read += splits_[index].reader->weight_read();
  progress.set_weight_read(weight_read);
  progress.set_silent_ms(std::max<int64_t>(wall_millis - last_rows_at_, 0));
  if (!assigner_) return source_.SetProgress(progress, "");

  if (const auto time = assigner_->last_event_time()) progress.set_lag_ms(last_rows_at_ - *time);
  if (highest_watermark_ != kNoWatermark) progress.set_highest_watermark(highest_watermark_);
  progress.set_is_idle(holding_.empty());
  if (holding_.empty()) return source_.SetProgress(progress, "");
  const Split& slowest = splits_[holding_.begin()->second];
  progress.set_slowest_split_silent_ms(wall_millis - std::min(slowest.silent_since, wall_millis));
  source_.SetProgress(progress, slowest.spec.id());
}

void SourceDriver::EmptyListeners() {
  if (!table_->listens()) return;
  for (size_t index = 0; index < splits_.size(); ++index) {
    Split& split = splits_[index];
    if (!split.reader) continue;
    split.reader->StopReceiving();
    do {
      while (split.unsent.rows > 0) SendSome(index);
      source_.Emit({});
    } while (split.reader->Read(split.unsent) == SplitReader::Progress::kRows);
    split.position = std::exchange(split.reader, nullptr)->Position();
    open_.erase(index);
  }
  OnWake();
}

void SourceDriver::Commit(int64_t checkpoint) {
  for (const auto& [index, position] : uncommitted_[checkpoint]) {
    if (splits_[index].reader) splits_[index].reader->Commit(position);
  }
  uncommitted_.erase(uncommitted_.begin(), uncommitted_.upper_bound(checkpoint));
}

void SourceDriver::Snapshot(int64_t checkpoint, proto::SubtaskCheckpoint& into) {
  for (size_t index = 0; index < splits_.size(); ++index) {
    const Split& split = splits_[index];
    if (split.reader) uncommitted_[checkpoint][index] = split.reader->Position();
    // A finished split is remembered only so that it is not discovered again.
    if (split.finished && table_->discovery_interval_ms() == 0) continue;
    proto::SplitState& state = *into.add_splits();
    *state.mutable_split() = split.spec;
    state.set_position(split.reader ? split.reader->Position() : split.position);
    if (split.unsent.rows > 0) {
      EncodeBatch(split.unsent, *state.mutable_unsent());
      *state.mutable_unsent_columns() = ToProto(ScanSchema(spec_.scan()));
    }
    state.set_watermark(split.clock.watermark);
    state.set_highest_watermark(split.clock.highest);
    state.set_finished(split.finished);
  }
}

}  // namespace millrace
