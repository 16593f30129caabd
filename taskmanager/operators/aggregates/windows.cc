#include "taskmanager/operators/aggregates/windows.h"

#include <algorithm>
#include <numeric>

#include "common/values/calendar.h"

namespace millrace::aggregates {

WindowClock::WindowClock(const WindowPlan& plan, const OperatorContext& context)
    : plan_(plan), zone_(plan.is_local_time ? TimeZone::Named(context.eval().time_zone) : TimeZone()) {}

int64_t WindowClock::Now() { return now_ = std::max(now_, WallMillis()); }

void WindowClock::ReadInstants(const Batch& batch, std::vector<int64_t>& times) {
  if (plan_.in_processing_time()) return times.assign(batch.rows, Now());
  const Column& column = *batch.columns[plan_.time_column];
  const Int128* timestamps = column.values<Int128>();
  const uint8_t* nulls = column.nulls();
  times.resize(batch.rows);
  for (size_t row = 0; row < times.size(); ++row) {
    times[row] = nulls != nullptr && nulls[row] != 0 ? kNoTime : MillisOf(timestamps[row]);
  }
}

void WindowClock::ReadTimes(const Batch& batch, std::vector<int64_t>& times) {
  ReadInstants(batch, times);
  if (!plan_.is_local_time) return;
  for (int64_t& time : times) time = time == kNoTime ? kNoTime : zone_.ToLocal(time);
}

void WindowClock::ReadSlices(const Batch& batch, std::vector<int64_t>& ends) {
  if (plan_.kind == WindowPlan::Kind::kAttached) return ReadInstants(batch, ends);
  ReadTimes(batch, ends);
  const int64_t length = std::gcd(plan_.size, plan_.step);
  int64_t start = 0;
  int64_t end = 0;
  for (int64_t& time : ends) {
    if (time < start || time >= end) {
      if (time == kNoTime) continue;
      start = plan_.Floor(time, length);
      end = start + length;
    }
    time = end;
  }
}

int64_t WindowClock::ClosedBy(int64_t watermark) {
  if (watermark == kNoWatermark || watermark == kEndOfTime) return watermark;
  int64_t open = zone_.ToLocal(watermark) + 1;
  if (zone_.is_fixed() || ClosingWatermark(open) <= watermark) return open;
  int64_t closed = open - 2 * kMillisPerDay;
  while (open - closed > 1) {
    const int64_t middle = std::midpoint(closed, open);
    (ClosingWatermark(middle) <= watermark ? closed : open) = middle;
  }
  return closed;
}

int64_t WindowClock::ShiftingTimeOf(int64_t end) { return std::max(zone_.ToInstant(end - 1), ClosingWatermark(end)); }

void WindowColumns::Append(int64_t start, int64_t end, int64_t time, size_t rows) {
  for (const auto& [column, millis] : {std::pair{&starts_, start}, {&ends_, end}, {&times_, time}}) {
    if (rows == 1) {
      column->Append(MakeTimestamp(millis));
    } else {
      column->Resize(column->size() + rows);
      std::fill_n(column->values<Int128>() + column->size() - rows, rows, MakeTimestamp(millis));
    }
  }
}

void WindowColumns::FinishInto(Batch& batch) {
  for (ColumnBuilder* column : {&starts_, &ends_, &times_}) batch.columns.push_back(column->Finish());
}

}  // namespace millrace::aggregates
