#include "common/functions/scalar/time_parsing.h"

#include <algorithm>

#include "common/values/digits.h"
#include "common/values/temporal.h"

namespace millrace {

bool ParseSqlDate(std::string_view text, int64_t& days) {
  while (Consume(text, ' ')) {
  }
  CivilDate date{0, 1, 1};
  if (!ConsumeDigits(text, 1, 4, date.year)) return false;
  if (Consume(text, '-') && !ConsumeDigits(text, 1, 2, date.month)) return false;
  if (Consume(text, '-') && !ConsumeDigits(text, 1, 2, date.day)) return false;
  if ((!text.empty() && text[0] != ' ') || !IsValidDate(date)) return false;
  days = ToDays(date);
  return true;
}

bool ParseSqlTime(std::string_view text, int64_t& nanos_of_day) {
  if (text.size() > 2) return ParseTime(text, nanos_of_day);
  int64_t hour = 0;
  if (!ConsumeDigits(text, 1, 2, hour) || !text.empty() || hour > 23) return false;
  nanos_of_day = hour * kMillisPerHour * kNanosPerMilli;
  return true;
}

bool ParseSqlTimestamp(std::string_view text, Int128& timestamp) {
  const size_t space = text.find(' ');
  int64_t days = 0;
  int64_t nanos = 0;
  if (!ParseDate(text.substr(0, space), days)) return false;
  if (space != std::string_view::npos) {
    const std::string_view time = text.substr(space + 1);
    if (std::ranges::count(time.substr(0, 6), ':') != 2 || !ParseTime(time, nanos)) return false;
  }
  timestamp = MakeTimestamp(days * kMillisPerDay + nanos / kNanosPerMilli, nanos % kNanosPerMilli);
  return true;
}

}  // namespace millrace
