#pragma once

#include <cstdint>
#include <limits>

namespace millrace {

// Event time, processing time and watermarks are milliseconds since the epoch.
inline constexpr int64_t kNoWatermark = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kEndOfTime = std::numeric_limits<int64_t>::max();

int64_t WallMillis();
// For intervals and deadlines: never goes back.
int64_t SteadyMillis();

}  // namespace millrace
