#pragma once

#include <optional>

#include "common/types/values.h"
#include "common/values/calendar.h"
#include "common/values/numbers.h"

// Days and timestamps as counts since 1970. A count beyond the year 9999, or as far before, is surely in another unit.
namespace millrace::formats {

inline constexpr int64_t kMostEpochDays = ToDays({10'000, 1, 1}) - 1;

constexpr bool IsEpochDay(int64_t days) { return days >= -kMostEpochDays && days <= kMostEpochDays; }

inline std::optional<Int128> TimestampOfNanos(Int128 nanos) {
  constexpr Int128 kLimit = Int128{kMostEpochDays + 1} * kNanosPerDay;
  if (nanos >= kLimit || nanos <= -kLimit) return std::nullopt;
  // A millisecond is 64 times 15625 nanoseconds, and the shift brings the division within 64 bits.
  const int64_t millis = FloorDiv(static_cast<int64_t>(nanos >> 6), kNanosPerMilli >> 6);
  return MakeTimestamp(millis, static_cast<int64_t>(nanos - Int128{millis} * kNanosPerMilli));
}

}  // namespace millrace::formats
