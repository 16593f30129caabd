#pragma once

#include <optional>
#include <string_view>

#include "common/types/values.h"
#include "common/values/calendar.h"

// Dates, times, timestamps and intervals to and from text. Parsers take the whole text, trim nothing, and return false
// for anything else, a day that does not exist included. Formatters write at most kMaxTemporalText bytes, and return
// the end of what they wrote.
namespace millrace {

inline constexpr size_t kMaxTemporalText = 48;

// "2024-02-29". The month and the day may have one digit.
bool ParseDate(std::string_view text, int64_t& days);
// "12:34", "12:34:56" or "12:34:56.789", with up to nine digits of fraction kept.
bool ParseTime(std::string_view text, int64_t& nanos_of_day);

struct ParsedTimestamp {
  Int128 wall_clock;                     // As written, to the nanosecond.
  std::optional<int32_t> offset_millis;  // Where the text ends in a zone.

  // The instant where there is a zone, else the wall clock.
  Int128 InUtc() const { return wall_clock - MakeTimestamp(offset_millis.value_or(0)); }
};
// A date; then optionally ' ' or 'T' and a time; then optionally "Z", "+08:00", "-0800", "+08" or " UTC".
bool ParseTimestamp(std::string_view text, ParsedTimestamp& timestamp);

// Drop the digits of the fraction beyond `precision`, which every value in a column must have had done.
int64_t TruncateTime(int64_t nanos_of_day, int precision);
Int128 TruncateTimestamp(Int128 timestamp, int precision);

// As a precision: as few digits of fraction as lose nothing, and no point for none.
inline constexpr int kShortestFraction = -1;

char* FormatDate(int64_t days, char* out);
// With exactly `precision` digits of fraction.
char* FormatTime(int64_t nanos_of_day, int precision, char* out);
char* FormatTimestamp(Int128 timestamp, int precision, char* out, char separator = ' ');
// "+1-02" and "+1 02:03:04.005".
char* FormatIntervalMonths(int64_t months, char* out);
char* FormatIntervalMillis(int64_t millis, char* out);

}  // namespace millrace
