#pragma once

#include "common/functions/function.h"
#include "common/values/calendar.h"

namespace millrace {

// A unit that can be added or rounded to. It is either months or milliseconds; the other is 0.
struct TimeUnit {
  std::string_view name;
  int64_t months;
  int64_t millis;
};

inline constexpr TimeUnit kTimeUnits[] = {
    {"MILLENNIUM", 12'000, 0},
    {"CENTURY", 1'200, 0},
    {"DECADE", 120, 0},
    {"YEAR", 12, 0},
    {"QUARTER", 3, 0},
    {"MONTH", 1, 0},
    {"WEEK", 0, 7 * kMillisPerDay},
    {"DAY", 0, kMillisPerDay},
    {"HOUR", 0, kMillisPerHour},
    {"MINUTE", 0, kMillisPerMinute},
    {"SECOND", 0, kMillisPerSecond},
    {"MILLISECOND", 0, 1},
};

// `keyword` is a text literal.
inline const TimeUnit& UnitNamed(const Expr& keyword) {
  const std::string_view name = *AsText(keyword);
  for (const TimeUnit& unit : kTimeUnits) {
    if (unit.name == name) return unit;
  }
  Fail(Fault::kUser, "{} is no unit of time here. The units go from MILLISECOND to MILLENNIUM.", name);
}

}  // namespace millrace
