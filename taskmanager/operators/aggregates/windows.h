#pragma once

#include "common/columns/column_builder.h"
#include "common/values/numbers.h"
#include "common/values/time_zone.h"
#include "taskmanager/operators/operator.h"

// Windows lie on the wall clock of the job's zone if their time is an instant, and else on the timestamps as they are.
namespace millrace::aggregates {

// A window is known by its end, and so is a slice: a stretch of time in which no window starts or ends.
struct WindowPlan {
  enum class Kind : uint8_t { kTumble, kHop, kCumulate, kSession, kAttached };

  Kind kind = Kind::kTumble;
  int time_column = -1;   // Negative for processing time. For kAttached it holds the window's end.
  int start_column = -1;  // For kAttached.
  int64_t size = 1;
  int64_t step = 1;  // From the end of one window to that of the next.
  int64_t offset = 0;
  bool is_local_time = false;

  bool in_processing_time() const { return time_column < 0; }
  bool overlaps() const { return step != size; }

  // The first end at or after `time`.
  int64_t EndFrom(int64_t time) const { return time + FloorMod(offset + size - time, step); }
  int64_t StartOf(int64_t end) const { return kind == Kind::kCumulate ? Floor(end - 1, size) : end - size; }
  // The end of the last window that holds `time`. It is not above `time` if none does.
  int64_t LastEndFor(int64_t time) const { return Floor(time, kind == Kind::kCumulate ? size : step) + size; }
  int64_t Floor(int64_t time, int64_t unit) const { return time - FloorMod(time - offset, unit); }
};

// Reads the time of rows, and tells which windows have closed.
class WindowClock {
 public:
  // For a row whose time is NULL, which is in no window.
  static constexpr int64_t kNoTime = kNoWatermark;

  WindowClock(const WindowPlan& plan, const OperatorContext& context);

  // Processing time, which never goes back.
  int64_t Now();
  // Each row's instant or timestamp; its time on the windows' clock; the end of its slice.
  void ReadInstants(const Batch& batch, std::vector<int64_t>& times);
  void ReadTimes(const Batch& batch, std::vector<int64_t>& times);
  void ReadSlices(const Batch& batch, std::vector<int64_t>& ends);

  // The highest end among the windows that this watermark closes. An hour that occurs twice closes the second time.
  int64_t ClosedBy(int64_t watermark);
  int64_t ClosingWatermark(int64_t end) { return zone_.ToLatestInstant(end - 1); }
  // A window's window_time. It is never before the watermark that closes it, or it would be late downstream.
  int64_t TimeOf(int64_t end) { return zone_.is_fixed() ? zone_.ToInstant(end - 1) : ShiftingTimeOf(end); }
  TimeZone& zone() { return zone_; }

 private:
  int64_t ShiftingTimeOf(int64_t end);

  WindowPlan plan_;
  TimeZone zone_;
  int64_t now_ = kNoWatermark;
};

// Builds window_start, window_end and window_time.
class WindowColumns {
 public:
  void Append(int64_t start, int64_t end, int64_t time, size_t rows = 1);
  void FinishInto(Batch& batch);

 private:
  ColumnBuilder starts_{Type::Timestamp(3)};
  ColumnBuilder ends_{Type::Timestamp(3)};
  ColumnBuilder times_{Type::Timestamp(3)};
};

}  // namespace millrace::aggregates
