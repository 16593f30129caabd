#include "common/values/temporal.h"

#include "common/values/digits.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

constexpr uint32_t kNanosPerDigit[] = {1'000'000'000, 100'000'000, 10'000'000, 1'000'000, 100'000,
                                       10'000,        1'000,       100,        10,        1};

// Eight bytes that hold digits wherever `pattern` has a zero, and the pattern's own bytes elsewhere.
class DigitWord {
 public:
  DigitWord(const char* text, const char* pattern, uint64_t separators) {
    const uint64_t digits = Load<uint64_t>(text) ^ Load<uint64_t>(pattern);
    faults_ = ((digits | (digits + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0) | (digits & separators);
    pairs_ = digits * 10 + (digits >> 8);
  }
  bool matches() const { return faults_ == 0; }
  // The two digits from this byte on.
  int PairAt(int byte) const { return static_cast<int>(pairs_ >> (8 * byte) & 0xFF); }

 private:
  uint64_t faults_;
  uint64_t pairs_;
};

struct ClockTime {
  int hour = 0;
  int minute = 0;
  int second = 0;
  uint32_t nanos = 0;

  bool valid() const { return hour < 24 && minute < 60 && second < 60; }
  int64_t seconds() const { return hour * 3600 + minute * 60 + second; }
};

bool ConsumeDate(std::string_view& text, CivilDate& date) {
  return ConsumeDigits(text, 4, 4, date.year) && Consume(text, '-') && ConsumeDigits(text, 1, 2, date.month) &&
         Consume(text, '-') && ConsumeDigits(text, 1, 2, date.day);
}

[[gnu::always_inline]] inline bool ConsumeFraction(std::string_view& text, uint32_t& nanos) {
  if (!Consume(text, '.')) return true;
  const size_t before = text.size();
  if (!ConsumeDigits(text, 1, 9, nanos)) return false;
  nanos *= kNanosPerDigit[before - text.size()];
  while (!text.empty() && IsDigit(text[0])) text.remove_prefix(1);
  return true;
}

bool ConsumeTime(std::string_view& text, ClockTime& time) {
  if (!ConsumeDigits(text, 1, 2, time.hour) || !Consume(text, ':') || !ConsumeDigits(text, 1, 2, time.minute)) {
    return false;
  }
  return !Consume(text, ':') || (ConsumeDigits(text, 1, 2, time.second) && ConsumeFraction(text, time.nanos));
}

bool ParseZoneSuffix(std::string_view text, std::optional<int32_t>& offset_millis) {
  Consume(text, ' ');
  offset_millis = 0;
  if (text == "Z" || text == "z" || text == "UTC") return true;
  const bool negative = Consume(text, '-');
  int hours = 0;
  int minutes = 0;
  if ((!negative && !Consume(text, '+')) || !ConsumeDigits(text, 2, 2, hours)) return false;
  if ((Consume(text, ':') || !text.empty()) && !ConsumeDigits(text, 2, 2, minutes)) return false;
  offset_millis = (hours * 60 + minutes) * (negative ? -kMillisPerMinute : kMillisPerMinute);
  return text.empty() && hours <= 18 && minutes < 60;
}

[[gnu::always_inline]] inline bool Assemble(CivilDate date, ClockTime time, std::string_view zone,
                                            ParsedTimestamp& timestamp) {
  if (!IsValidDate(date) || !time.valid()) return false;
  const int64_t millis = ToDays(date) * kMillisPerDay + time.seconds() * 1000 + time.nanos / 1'000'000;
  timestamp.wall_clock = MakeTimestamp(millis, time.nanos % 1'000'000);
  timestamp.offset_millis.reset();
  return zone.empty() || ParseZoneSuffix(zone, timestamp.offset_millis);
}

[[gnu::noinline]] bool ParseLooseTimestamp(std::string_view text, ParsedTimestamp& timestamp) {
  CivilDate date{};
  ClockTime time;
  if (!ConsumeDate(text, date)) return false;
  if (!text.empty() && !((Consume(text, ' ') || Consume(text, 'T')) && ConsumeTime(text, time))) return false;
  return Assemble(date, time, text, timestamp);
}

char* FormatClock(uint32_t seconds, char* out) {
  out = WriteTwoDigits(seconds / 3600, out);
  *out++ = ':';
  out = WriteTwoDigits(seconds / 60 % 60, out);
  *out++ = ':';
  return WriteTwoDigits(seconds % 60, out);
}

char* FormatFraction(uint32_t nanos, int precision, char* out) {
  if (precision == kShortestFraction) {
    for (precision = 0; nanos % kNanosPerDigit[precision] != 0;) ++precision;
  }
  if (precision == 0) return out;
  *out++ = '.';
  if (precision == 3) return WriteDigits(nanos / 1'000'000, 3, out);
  return WriteDigits(nanos / kNanosPerDigit[precision], precision, out);
}

// Writes the sign, and returns the magnitude.
uint64_t FormatSign(int64_t value, char*& out) {
  *out++ = value < 0 ? '-' : '+';
  return value < 0 ? 0 - static_cast<uint64_t>(value) : value;
}

}  // namespace

bool ParseDate(std::string_view text, int64_t& days) {
  CivilDate date{};
  if (!ConsumeDate(text, date) || !text.empty() || !IsValidDate(date)) return false;
  days = ToDays(date);
  return true;
}

bool ParseTime(std::string_view text, int64_t& nanos_of_day) {
  ClockTime time;
  if (!ConsumeTime(text, time) || !text.empty() || !time.valid()) return false;
  nanos_of_day = time.seconds() * kNanosPerSecond + time.nanos;
  return true;
}

bool ParseTimestamp(std::string_view text, ParsedTimestamp& timestamp) {
  constexpr size_t kUsualSize = sizeof("2024-02-29 12:34:56") - 1;
  if (text.size() < kUsualSize) return ParseLooseTimestamp(text, timestamp);
  const DigitWord head(text.data(), "0000-00-", 0xFF0000FF00000000);
  const DigitWord clock(text.data() + 11, "00:00:00", 0x0000FF0000FF0000);
  if (!head.matches() || !clock.matches() || !IsDigit(text[8]) || !IsDigit(text[9]) ||
      (text[10] != ' ' && text[10] != 'T')) [[unlikely]] {
    return ParseLooseTimestamp(text, timestamp);
  }
  const CivilDate date{head.PairAt(0) * 100 + head.PairAt(2), head.PairAt(5), (text[8] - '0') * 10 + (text[9] - '0')};
  ClockTime time{clock.PairAt(0), clock.PairAt(3), clock.PairAt(6)};
  text.remove_prefix(kUsualSize);
  if (text.size() == 4 && text[0] == '.' && IsDigit(text[1]) && IsDigit(text[2]) && IsDigit(text[3])) {
    time.nanos = ((text[1] - '0') * 100 + (text[2] - '0') * 10 + (text[3] - '0')) * 1'000'000;
    return Assemble(date, time, {}, timestamp);
  }
  return ConsumeFraction(text, time.nanos) && Assemble(date, time, text, timestamp);
}

int64_t TruncateTime(int64_t nanos_of_day, int precision) {
  return nanos_of_day - nanos_of_day % kNanosPerDigit[precision];
}

Int128 TruncateTimestamp(Int128 timestamp, int precision) {
  const int64_t millis = MillisOf(timestamp);
  if (precision == 3) return MakeTimestamp(millis);
  if (precision < 3) return MakeTimestamp(millis - FloorMod(millis, kNanosPerDigit[precision + 6]));
  const auto nanos = static_cast<uint32_t>(NanosOfMilli(timestamp));
  return MakeTimestamp(millis, nanos - nanos % kNanosPerDigit[precision]);
}

char* FormatDate(int64_t days, char* out) {
  const CivilDate date = ToCivil(days);
  if (date.year < 0) *out++ = '-';
  const int64_t year = date.year < 0 ? -date.year : date.year;
  out = year > 9999 ? FormatInteger(year, out) : WriteTwoDigits(year % 100, WriteTwoDigits(year / 100, out));
  *out++ = '-';
  out = WriteTwoDigits(date.month, out);
  *out++ = '-';
  return WriteTwoDigits(date.day, out);
}

char* FormatTime(int64_t nanos_of_day, int precision, char* out) {
  out = FormatClock(static_cast<uint32_t>(nanos_of_day / kNanosPerSecond), out);
  return FormatFraction(static_cast<uint32_t>(nanos_of_day % kNanosPerSecond), precision, out);
}

char* FormatTimestamp(Int128 timestamp, int precision, char* out, char separator) {
  out = FormatDate(FloorDiv(MillisOf(timestamp), kMillisPerDay), out);
  *out++ = separator;
  return FormatTime(FloorMod(MillisOf(timestamp), kMillisPerDay) * kNanosPerMilli + NanosOfMilli(timestamp), precision,
                    out);
}

char* FormatIntervalMonths(int64_t months, char* out) {
  const uint64_t magnitude = FormatSign(months, out);
  out = FormatInteger(static_cast<int64_t>(magnitude / 12), out);
  *out++ = '-';
  return WriteTwoDigits(magnitude % 12, out);
}

char* FormatIntervalMillis(int64_t millis, char* out) {
  const uint64_t magnitude = FormatSign(millis, out);
  out = FormatInteger(static_cast<int64_t>(magnitude / kMillisPerDay), out);
  *out++ = ' ';
  return FormatTime(static_cast<int64_t>(magnitude % kMillisPerDay) * kNanosPerMilli, 3, out);
}

}  // namespace millrace
