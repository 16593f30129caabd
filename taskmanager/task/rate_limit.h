#pragma once

#include <algorithm>

#include "common/base/clock.h"

namespace millrace {

// Spaces out one subtask's batches so that they keep to a rate. Times are wall-clock milliseconds.
class RateLimit {
 public:
  // 0 is no limit.
  explicit RateLimit(double rows_per_second) : millis_per_row_(rows_per_second > 0 ? 1000 / rows_per_second : 0) {}

  bool allows_now() const { return millis_per_row_ == 0 || WallMillis() >= next_at(); }
  int64_t next_at() const { return static_cast<int64_t>(next_at_); }
  void Count(size_t rows) {
    // A short delay is made up for, but a long pause earns no burst.
    constexpr int64_t kMostLagMs = 20;
    if (millis_per_row_ == 0) return;
    next_at_ = std::max(next_at_, static_cast<double>(WallMillis() - kMostLagMs)) +
               static_cast<double>(rows) * millis_per_row_;
  }

 private:
  const double millis_per_row_;
  double next_at_ = 0;
};

}  // namespace millrace
