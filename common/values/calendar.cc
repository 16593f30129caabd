#include "common/values/calendar.h"

#include <algorithm>

#include "common/values/numbers.h"

namespace millrace {

CivilDate ToCivil(int64_t days) {
  const uint64_t quarter_days = 4 * (static_cast<uint64_t>(days) + kShiftDays) + 3;
  const uint64_t century = quarter_days / 146'097;
  const auto in_century = static_cast<uint32_t>(quarter_days % 146'097) | 3;
  const uint32_t day_of_year = in_century % 1461 / 4;
  const uint32_t month = (5 * day_of_year + 2) / 153;
  const auto year = static_cast<int64_t>(century * 100 + in_century / 1461) - kShiftYears;
  const auto day = static_cast<int>(day_of_year - (153 * month + 2) / 5 + 1);
  if (month < 10) return {year, static_cast<int>(month + 3), day};
  return {year + 1, static_cast<int>(month - 9), day};
}

int IsoWeekday(int64_t days) { return static_cast<int>(FloorMod(days + 3, 7)) + 1; }

int DayOfYear(int64_t days) { return static_cast<int>(days - ToDays({ToCivil(days).year, 1, 1})) + 1; }

IsoWeek IsoWeekOf(int64_t days) {
  const int64_t thursday = days + 4 - IsoWeekday(days);
  return {ToCivil(thursday).year, (DayOfYear(thursday) - 1) / 7 + 1};
}

int64_t AddMonths(int64_t days, int64_t months) {
  const CivilDate date = ToCivil(days);
  const int64_t total = date.year * 12 + date.month - 1 + static_cast<int32_t>(months);
  const int64_t year = FloorDiv(total, 12);
  const int month = static_cast<int>(FloorMod(total, 12)) + 1;
  return ToDays({year, month, std::min(date.day, DaysInMonth(year, month))});
}

}  // namespace millrace
