#include "taskmanager/task/watermark_assigner.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "taskmanager/operators/calc.h"

namespace millrace {
namespace {

// A source that gives large batches has a backlog. It sends a watermark only after every few of them, since each one
// makes the routers send what they hold.
constexpr size_t kLargeBatchRows = kBatchRows / 4;
constexpr int kBatchesForWatermark = 6;

}  // namespace

WatermarkAssigner::WatermarkAssigner(const proto::Watermarking& spec, std::string table, NodeRunner& source)
    : interval_(spec.interval_ms()),
      exact_(spec.exact()),
      table_(std::move(table)),
      source_(source),
      times_({FromProto(spec.event_time()), FromProto(spec.watermark())}, source.eval()) {}

void WatermarkAssigner::Emit(const Batch& batch, SplitClock& clock, int64_t others) {
  const std::vector<ColumnPtr> columns = times_.Evaluate(batch);
  const Int128* times = columns[0]->values<Int128>();
  const Int128* marks = columns[1]->values<Int128>();
  const uint8_t* null_times = columns[0]->nulls();
  const uint8_t* null_marks = columns[1]->nulls();

  size_t first = 0;
  int64_t highest = clock.highest;
  int64_t next_step = clock.watermark + interval_;
  // A row at or before this would be late after a watermark that has not been sent yet.
  int64_t cut_at = exact_ ? kNoWatermark : std::min(clock.watermark, others);
  if (cut_at <= source_.watermark()) cut_at = kNoWatermark;
  const auto emit_up_to = [&](size_t end) {
    if (end > first) source_.Emit(end - first == batch.rows ? batch : Slice(batch, first, end - first));
    source_.AdvanceWatermark(std::min(clock.watermark, others));
    first = end;
    cut_at = kNoWatermark;
  };

  for (size_t row = 0; row < batch.rows; ++row) {
    if (null_times != nullptr && null_times[row] != 0) [[unlikely]] {
      const std::string text = RowText(source_.output_schema(), batch, row, source_.info().time_zone);
      if (!source_.keeps_dead_letters()) {
        Fail(Fault::kData,
             "the event time of table {} is NULL in the row {}; give it a value with COALESCE in a "
             "computed column, or SET 'millrace.dead-letter.table'",
             table_, Excerpt(text, 400));
      }
      emit_up_to(row);
      source_.AddDeadLetter("the event time is NULL", "", text);
      first = row + 1;
      continue;
    }
    if (MillisOf(times[row]) <= cut_at) [[unlikely]]
      emit_up_to(row);
    if (null_marks == nullptr || null_marks[row] == 0) highest = std::max(highest, MillisOf(marks[row]));
    if (highest > next_step) [[unlikely]] {
      clock.watermark = highest;
      next_step = highest + interval_;
      const int64_t merged = std::min(highest, others);
      if (merged > source_.watermark()) cut_at = exact_ ? kEndOfTime : merged;
    }
  }
  clock.highest = highest;
  if (!columns[0]->IsNull(batch.rows - 1)) last_event_time_ = MillisOf(times[batch.rows - 1]);
  const bool may_defer = !exact_ && first == 0 && batch.rows >= kLargeBatchRows;
  deferred_ = may_defer ? (deferred_ + 1) % kBatchesForWatermark : 0;
  defers() ? source_.Emit(batch) : emit_up_to(batch.rows);
}

}  // namespace millrace
