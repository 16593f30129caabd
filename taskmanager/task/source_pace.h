#pragma once

#include <algorithm>
#include <cstddef>

#include "common/base/clock.h"

namespace millrace {

// How many rows a source subtask sends at once, and when. A barrier waits for the batches ahead of it, so they shrink
// until each drains quickly. Times are wall-clock milliseconds.
class SourcePace {
 public:
  // A rate of 0 is no limit.
  explicit SourcePace(double rows_per_second)
      : millis_per_row_(rows_per_second > 0 ? 1000 / rows_per_second : 0),
        most_rows_(rows_per_second > 0 ? static_cast<size_t>(kQuickMs / millis_per_row_) + 1 : kAnySize) {}

  size_t batch_rows() const { return std::min(batch_rows_, most_rows_); }
  bool allows_now() const { return millis_per_row_ == 0 || WallMillis() >= next_at(); }
  int64_t next_at() const { return static_cast<int64_t>(next_at_); }

  void OnSent(size_t rows, int64_t started_at, int64_t ended_at) {
    const int64_t took = ended_at - started_at;
    if (took > 4 * kQuickMs) batch_rows_ = rows * 2 * kQuickMs / took + 1;
    if (took < kQuickMs && rows == batch_rows_) batch_rows_ = std::min(2 * rows, kAnySize);
    // A short delay is made up for, but a long pause earns no burst.
    next_at_ =
        std::max(next_at_, static_cast<double>(started_at - kQuickMs)) + static_cast<double>(rows) * millis_per_row_;
  }

 private:
  static constexpr int64_t kQuickMs = 25;
  static constexpr size_t kAnySize = 1 << 20;

  const double millis_per_row_;
  const size_t most_rows_;
  size_t batch_rows_ = 64;
  double next_at_ = 0;
};

}  // namespace millrace
