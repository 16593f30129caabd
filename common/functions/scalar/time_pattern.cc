#include "common/functions/scalar/time_pattern.h"

#include <algorithm>
#include <span>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/characters.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

using Text = std::string_view;

constexpr Text kMonths[] = {"January", "February", "March",     "April",   "May",      "June",
                            "July",    "August",   "September", "October", "November", "December"};
constexpr Text kWeekdays[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
constexpr Text kQuarters[] = {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"};
constexpr Text kHalves[] = {"AM", "PM"};
constexpr Text kEras[] = {"BC", "AD"};
constexpr size_t kMostPartBytes = 64;
constexpr int kDeepestOption = 32;

char* Put(Text text, char* out) { return std::copy(text.begin(), text.end(), out); }

char* WritePadded(int64_t value, int width, char* out) {
  if (width == 2 && value >= 0 && value < 100) return WriteTwoDigits(value, out);
  if (value < 0) *out++ = '-';
  const uint64_t magnitude = std::abs(value);
  while (width < 19 && magnitude >= kPowersOfTen[width]) ++width;
  return WriteDigits(magnitude, width, out);
}

// Weeks start on Sunday, and a year's first is the one with January 1.
int64_t SaturdayOf(int64_t days) { return days + 6 - IsoWeekday(days) % 7; }

char* WriteOffset(char letter, int count, int64_t millis, char* out) {
  const int64_t minutes = std::abs(millis) / kMillisPerMinute;
  const bool is_named = letter == 'O' || (letter == 'Z' && count == 4);
  if (is_named) out = Put("GMT", out);
  if (millis == 0 && is_named) return out;
  if (millis == 0 && (letter == 'X' || (letter == 'Z' && count == 5))) return Put("Z", out);
  *out++ = millis < 0 ? '-' : '+';
  out = WritePadded(minutes / 60, letter == 'O' && count == 1 ? 1 : 2, out);
  if (letter != 'Z' && count == 1 && minutes % 60 == 0) return out;
  if (is_named || count == 5 || (letter != 'Z' && count == 3)) *out++ = ':';
  return WriteTwoDigits(minutes % 60, out);
}

bool ParseOffset(Text& text, std::optional<int32_t>& millis) {
  millis = 0;
  if (Consume(text, 'Z')) return true;
  const bool is_named = text.starts_with("UTC") || text.starts_with("GMT");
  if (is_named) text.remove_prefix(3);
  if (!text.starts_with('+') && !text.starts_with('-')) return is_named;
  const int sign = ConsumeSign(text) ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!ConsumeDigits(text, 1, 2, hours)) return false;
  if (Consume(text, ':') || (!text.empty() && IsDigit(text[0]))) ConsumeDigits(text, 2, 2, minutes);
  millis = sign * (hours * 60 + minutes) * kMillisPerMinute;
  return hours <= 18 && minutes < 60;
}

// Of the years that end so, the one from 80 years ago to 20 ahead.
int64_t YearNear(int64_t two_digits) {
  static const int64_t kEarliest = ToCivil(WallMillis() / kMillisPerDay).year - 80;
  return kEarliest + FloorMod(two_digits - kEarliest, 100);
}

}  // namespace

struct TimePattern::Moment {
  int64_t days;
  CivilDate date;
  uint32_t millis_of_day;
  int64_t nanos_of_second;
  int64_t offset_millis;
  const TimeZone& zone;
};

struct TimePattern::Fields {
  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;
  std::optional<int64_t> day_of_year;
  int64_t hour = 0;
  std::optional<int64_t> hour_of_half;
  int64_t half = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t nanos = 0;
  std::optional<int32_t> offset_millis;
};

TimePattern::TimePattern(Text pattern, Dialect dialect) : strict_(dialect == Dialect::kStrict) {
  size_t most_bytes = 0;
  int depth = 0;
  for (Text rest = pattern; !rest.empty();) {
    AddPart(rest);
    const Part& part = parts_.back();
    depth += part.letter == '[' ? 1 : part.letter == ']' ? -1 : 0;
    const Text letters = strict_ ? "GuyYDMLdQqwWEecFahKkHmsSAnNVzOXxZ[]" : "GyYMLwWDdFEuaHkKhmsSzZX";
    if (part.letter != 0 && (!IsOneOf(part.letter, letters) || part.count > (part.letter == 'S' ? 9 : 18) ||
                             depth < 0 || depth > kDeepestOption)) {
      Fail(Fault::kData, "The time pattern '{}' is wrong at '{}'. Plain letters go in single quotes.", Excerpt(pattern),
           part.letter);
    }
    most_bytes += part.letter == 0 ? part.text.size() : kMostPartBytes;
    const int64_t shown = IsOneOf(part.letter, "ahKkH")  ? kMillisPerHour
                          : part.letter == 'm'           ? kMillisPerMinute
                          : part.letter == 's'           ? kMillisPerSecond
                          : IsOneOf(part.letter, "SAnN") ? 0
                                                         : kMillisPerDay;
    finest_millis_ = std::min(finest_millis_, shown);
  }
  buffer_.resize(most_bytes + 1);
}

void TimePattern::AddPart(Text& pattern) {
  Part& part = parts_.emplace_back();
  if (IsAsciiLetter(pattern[0]) || (strict_ && IsOneOf(pattern[0], "[]"))) {
    part.letter = pattern[0];
    for (part.count = 0; Consume(pattern, part.letter);) {
      if (++part.count == 1 && !IsAsciiLetter(part.letter)) break;
    }
    return;
  }
  bool quoted = false;
  while (!pattern.empty() && (quoted || !(IsAsciiLetter(pattern[0]) || (strict_ && IsOneOf(pattern[0], "[]"))))) {
    const char c = pattern[0];
    pattern.remove_prefix(1);
    if (c != '\'' || Consume(pattern, '\'')) {
      part.text += c;
    } else {
      quoted = !quoted;
    }
  }
  if (quoted) Fail(Fault::kData, "A time pattern has a quote that is not closed.");
}

bool TimePattern::IsNumber(const Part& part) const {
  switch (part.letter) {
    case 'M':
    case 'L':
    case 'Q':
    case 'q':
    case 'e':
    case 'c':
      return part.count <= 2;
    case 0:
    case '[':
    case ']':
    case 'G':
    case 'E':
    case 'a':
    case 'V':
    case 'z':
    case 'O':
    case 'X':
    case 'x':
    case 'Z':
      return false;
    default:
      return true;
  }
}

void TimePattern::Write(Int128 time, int64_t offset_millis, const TimeZone& zone) {
  const int64_t days = FloorDiv(MillisOf(time), kMillisPerDay);
  const auto millis = static_cast<uint32_t>(FloorMod(MillisOf(time), kMillisPerDay));
  const Moment moment{days,          ToCivil(days), millis, millis % 1000 * kNanosPerMilli + NanosOfMilli(time),
                      offset_millis, zone};
  char* end = buffer_.data();
  for (const Part& part : parts_) end = WritePart(part, moment, end);
  text_ref_ = StringRef(buffer_.data(), end - buffer_.data());
  text_span_ = finest_millis_;
  text_from_ =
      static_cast<uint64_t>(MillisOf(time)) - (text_span_ == 0 ? 0 : millis % static_cast<uint32_t>(text_span_));
  text_offset_ = offset_millis;
}

int64_t TimePattern::NumberOf(char letter, const Moment& moment) const {
  const CivilDate& date = moment.date;
  const uint32_t hour = moment.millis_of_day / kMillisPerHour;
  switch (letter) {
    case 'y':
      return date.year > 0 ? date.year : 1 - date.year;
    case 'u':
      return strict_ ? date.year : IsoWeekday(moment.days);
    case 'Y':
      return ToCivil(SaturdayOf(moment.days)).year;
    case 'Q':
    case 'q':
      return (date.month + 2) / 3;
    case 'M':
    case 'L':
      return date.month;
    case 'w':
      return (DayOfYear(SaturdayOf(moment.days)) + 6) / 7;
    case 'W':
      return (date.day + SaturdayOf(moment.days) - moment.days + 6) / 7;
    case 'F':
      return strict_ ? (date.day - 1) % 7 + 1 : (date.day + 6) / 7;
    case 'D':
      return DayOfYear(moment.days);
    case 'd':
      return date.day;
    case 'e':
    case 'c':
      return IsoWeekday(moment.days) % 7 + 1;
    case 'H':
      return hour;
    case 'k':
      return hour == 0 ? 24 : hour;
    case 'K':
      return hour % 12;
    case 'h':
      return (hour + 11) % 12 + 1;
    case 'm':
      return moment.millis_of_day / kMillisPerMinute % 60;
    case 's':
      return moment.millis_of_day / kMillisPerSecond % 60;
    case 'S':
      return moment.millis_of_day % 1000;
    case 'A':
      return moment.millis_of_day;
    case 'n':
      return moment.nanos_of_second;
    default:
      return moment.millis_of_day / 1000 * kNanosPerSecond + moment.nanos_of_second;
  }
}

char* TimePattern::WritePart(const Part& part, const Moment& moment, char* out) const {
  if (part.letter == 0) {
    for (const char c : part.text) *out++ = c;
    return out;
  }
  if (part.letter == 'S' && strict_) {
    WriteDigits(moment.nanos_of_second, 9, out);
    return out + part.count;
  }
  if (IsNumber(part)) {
    const int64_t number = NumberOf(part.letter, moment);
    const bool is_short_year = part.count == 2 && (part.letter == 'y' || part.letter == 'Y' || part.letter == 'u');
    return WritePadded(is_short_year ? FloorMod(number, 100) : number, part.count, out);
  }
  const size_t name_size = part.count <= 3 ? 3 : part.count == 5 && strict_ ? 1 : Text::npos;
  const int quarter = (moment.date.month - 1) / 3;
  switch (part.letter) {
    case 'M':
    case 'L':
      return Put(kMonths[moment.date.month - 1].substr(0, name_size), out);
    case 'E':
    case 'e':
    case 'c':
      return Put(kWeekdays[IsoWeekday(moment.days) - 1].substr(0, name_size), out);
    case 'Q':
    case 'q':
      return Put(kQuarters[quarter].substr(0, part.count == 4 ? Text::npos : 1), part.count == 3 ? Put("Q", out) : out);
    case 'a':
      return Put(kHalves[moment.millis_of_day / (12 * kMillisPerHour)], out);
    case 'G':
      return Put(kEras[moment.date.year > 0 ? 1 : 0], out);
    case 'z':
    case 'V': {
      const int64_t instant = moment.days * kMillisPerDay + moment.millis_of_day - moment.offset_millis;
      return Put(moment.zone.AbbreviationAt(instant).substr(0, kMostPartBytes), out);
    }
    case '[':
    case ']':
      return out;
    default:
      return WriteOffset(part.letter, strict_ || part.letter != 'Z' ? part.count : 1, moment.offset_millis, out);
  }
}

bool TimePattern::Parse(Text text, ParsedTimestamp& time) const {
  Fields fields;
  size_t index = 0;
  if (!ParseParts(index, text, fields) || (strict_ && !text.empty())) return false;
  if (fields.hour_of_half) fields.hour = *fields.hour_of_half + 12 * fields.half;
  const CivilDate date{fields.year, static_cast<int>(fields.month), static_cast<int>(fields.day)};
  const int64_t day_of_year = fields.day_of_year.value_or(1);
  const int64_t seconds = (fields.hour * 60 + fields.minute) * 60 + fields.second;
  if (!IsValidDate(date) || date.year > 999'999 || day_of_year < 1 ||
      day_of_year > (IsLeapYear(date.year) ? 366 : 365) || fields.minute > 59 || fields.second > 59 ||
      seconds > 86'400 || fields.nanos >= kNanosPerSecond) {
    return false;
  }
  const int64_t days = fields.day_of_year ? ToDays({date.year, 1, 1}) + day_of_year - 1 : ToDays(date);
  time = {MakeTimestamp(days * kMillisPerDay + seconds * 1000 + fields.nanos / kNanosPerMilli,
                        fields.nanos % kNanosPerMilli),
          fields.offset_millis};
  return true;
}

// Reads up to the end of the pattern, or of the optional section that it is in, and moves `index` there even if it
// fails.
bool TimePattern::ParseParts(size_t& index, Text& text, Fields& fields) const {
  bool matches = true;
  for (; index < parts_.size() && parts_[index].letter != ']'; ++index) {
    const Part& part = parts_[index];
    if (part.letter == '[') {
      Text rest = text;
      Fields more = fields;
      if (!ParseParts(++index, rest, more)) continue;
      text = rest;
      fields = more;
    } else if (matches) {
      while (!strict_ && part.letter != 0 && Consume(text, ' ')) {
      }
      matches = IsNumber(part) ? ParseNumber(index, text, fields) : ParseWord(part, text, fields);
    }
  }
  return matches;
}

bool TimePattern::ParseNumber(size_t index, Text& text, Fields& fields) const {
  const Part& part = parts_[index];
  const bool is_year = part.letter == 'y' || (part.letter == 'u' && strict_) || part.letter == 'Y';
  const bool is_fixed = (index + 1 < parts_.size() && IsNumber(parts_[index + 1]) && (part.count > 1 || !strict_)) ||
                        (strict_ && (part.letter == 'S' || part.count == 2 || part.count == 4));
  const size_t before = text.size();
  int64_t value = 0;
  if (!ConsumeDigits(text, strict_ ? part.count : 1, is_fixed ? part.count : 9, value)) return false;
  if (is_year) {
    const bool is_short = before - text.size() == 2 && (strict_ ? part.count == 2 : part.count <= 2);
    fields.year = !is_short ? value : strict_ ? 2000 + value : YearNear(value);
    return true;
  }
  switch (part.letter) {
    case 'M':
    case 'L':
      fields.month = value;
      return value <= 12;
    case 'd':
      fields.day = value;
      return value <= 31;
    case 'D':
      fields.day_of_year = value;
      return true;
    case 'H':
      fields.hour = value;
      return value <= 24;
    case 'k':
      fields.hour = value % 24;
      return value <= 24;
    case 'h':
    case 'K':
      // SimpleDateFormat lets "hh" take the hours of the afternoon.
      fields.hour_of_half = value == 12 ? 0 : value;
      return value <= (strict_ ? 12 : 23);
    case 'm':
      fields.minute = value;
      return value < 60;
    case 's':
      fields.second = value;
      return value < 60;
    case 'S':
      fields.nanos = strict_ ? value * static_cast<int64_t>(kPowersOfTen[9 - part.count]) : value * kNanosPerMilli;
      return true;
    case 'n':
      fields.nanos = value;
      return true;
    default:
      return true;
  }
}

bool TimePattern::ParseWord(const Part& part, Text& text, Fields& fields) const {
  const auto take = [&](Text word) {
    const Text start = text.substr(0, word.size());
    if (strict_ || part.letter == 0 ? start != word : !EqualsIgnoreCase(start, word)) return false;
    text.remove_prefix(word.size());
    return true;
  };
  const auto take_name = [&](std::span<const Text> names, int64_t first, int64_t& number) {
    for (size_t i = 0; i < names.size(); ++i) {
      number = first + static_cast<int64_t>(i);
      if ((!strict_ || part.count == 4) && take(names[i])) return true;
      if ((!strict_ || part.count != 4) && take(names[i].substr(0, 3))) return true;
    }
    return false;
  };
  int64_t ignored = 0;
  switch (part.letter) {
    case 0:
      return take(part.text);
    case 'M':
    case 'L':
      return take_name(kMonths, 1, fields.month);
    case 'E':
    case 'e':
    case 'c':
      return take_name(kWeekdays, 1, ignored);
    case 'a':
      return take_name(kHalves, 0, fields.half);
    case 'G':
      return take("AD");
    case 'Q':
    case 'q':
      return false;
    default:
      return ParseOffset(text, fields.offset_millis);
  }
}

}  // namespace millrace
