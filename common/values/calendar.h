#pragma once

#include <cstdint>

// The proleptic Gregorian calendar. `days` count from 1970-01-01.
namespace millrace {

inline constexpr int64_t kMillisPerSecond = 1'000;
inline constexpr int64_t kMillisPerMinute = 60'000;
inline constexpr int64_t kMillisPerHour = 3'600'000;
inline constexpr int64_t kMillisPerDay = 86'400'000;
inline constexpr int64_t kNanosPerMilli = 1'000'000;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerDay = kMillisPerDay * kNanosPerMilli;

struct CivilDate {
  int64_t year;
  int month;  // From 1.
  int day;    // From 1.
};

constexpr bool IsLeapYear(int64_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }
constexpr int DaysInMonth(int64_t year, int month) {
  return month == 2 ? (IsLeapYear(year) ? 29 : 28) : 30 + ((month + month / 8) & 1);
}
constexpr bool IsValidDate(CivilDate date) {
  return date.month >= 1 && date.month <= 12 && date.day >= 1 && date.day <= DaysInMonth(date.year, date.month);
}

// Both directions count years from March, so that the leap day comes last, and shift them to be positive.
inline constexpr int64_t kShiftYears = 400'000'000;
inline constexpr int64_t kShiftDays = kShiftYears / 400 * 146'097 + 719'468;

constexpr int64_t ToDays(CivilDate date) {
  const uint64_t year = date.year + kShiftYears - (date.month <= 2 ? 1 : 0);
  const uint32_t month = date.month <= 2 ? date.month + 9 : date.month - 3;
  const uint64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + date.day - 1;
  return static_cast<int64_t>(days - kShiftDays);
}
CivilDate ToCivil(int64_t days);
// Monday is 1 and Sunday 7.
int IsoWeekday(int64_t days);
// From 1.
int DayOfYear(int64_t days);
struct IsoWeek {
  int64_t year;
  int week;
};
IsoWeek IsoWeekOf(int64_t days);
// A day past the end of the new month becomes its last.
int64_t AddMonths(int64_t days, int64_t months);

}  // namespace millrace
