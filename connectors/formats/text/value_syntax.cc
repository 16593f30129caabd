#include "connectors/formats/text/value_syntax.h"

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "connectors/formats/records/record_decoder.h"
#include "connectors/formats/text/charset.h"

namespace millrace::formats {
namespace {

constexpr std::string_view kSpaces[] = {" ", "\u00A0", "\u202F"};

// A separator that is a space stands for the no-break spaces too.
bool ConsumeThousandsSeparator(std::string_view& text, std::string_view separator) {
  for (const std::string_view form :
       separator == " " ? std::span(kSpaces) : std::span<const std::string_view>(&separator, 1)) {
    if (form.empty() || !text.starts_with(form)) continue;
    text.remove_prefix(form.size());
    return true;
  }
  return false;
}

// A number, or the English name of a month.
struct DatePart {
  int value = 0;
  size_t digits = 0;
};

bool ConsumeDatePart(std::string_view& text, DatePart& part) {
  static constexpr std::string_view kMonths[] = {"january", "february", "march",     "april",   "may",      "june",
                                                 "july",    "august",   "september", "october", "november", "december"};
  const size_t before = text.size();
  if (ConsumeDigits(text, 1, 4, part.value)) {
    part.digits = before - text.size();
    return true;
  }
  const std::string_view word = text.substr(0, text.find_first_of(" -/.,"));
  text.remove_prefix(word.size());
  for (part.value = 1; word.size() >= 3 && part.value <= 12; ++part.value) {
    if (EqualsIgnoreCase(word, kMonths[part.value - 1].substr(0, word.size()))) return true;
  }
  return false;
}

bool ConsumeDateSeparator(std::string_view& text) {
  const bool has_mark = Consume(text, '/') || Consume(text, '.') || Consume(text, '-') || Consume(text, ',');
  return Consume(text, ' ') || has_mark;
}

// Turns "3:04 PM" into "15:04".
bool AppendTime(std::string_view time, std::string& plain) {
  const std::string_view half = time.substr(time.size() - std::min<size_t>(time.size(), 2));
  const bool is_afternoon = EqualsIgnoreCase(half, "pm");
  if (is_afternoon || EqualsIgnoreCase(half, "am")) {
    int hour = 0;
    time = Trim(time.substr(0, time.size() - 2));
    if (!ConsumeDigits(time, 1, 2, hour) || hour < 1 || hour > 12) return false;
    plain += std::to_string(hour % 12 + (is_afternoon ? 12 : 0));
  }
  plain += time;
  return true;
}

}  // namespace

std::vector<sdk::Option> ValueSyntax::Options() {
  using sdk::Option;
  return {
      IgnoreParseErrorsOption(),
      Charset::Option(),
      Option::Enum("decimal-separator", {".", ","}, "What starts a number's fraction.").Default("."),
      Option::String("thousands-separator", "What groups a number's digits, when reading."),
      Option::Enum("date-order", {"DMY", "MDY"}, "Whether the day or the month comes first in 01/02/2024."),
      Option::Enum("epoch-unit", {"seconds", "millis", "micros", "nanos"},
                   "What a number in a timestamp column counts since 1970. In a DATE column it then counts days."),
  };
}

ValueSyntax::ValueSyntax(const DecoderSpec& spec, const sdk::Options& options)
    : option_prefix(spec.option_prefix),
      decimal_separator(options.String("decimal-separator") == "," ? ',' : '.'),
      thousands_separator(options.String("thousands-separator")),
      zone(spec.context != nullptr ? TimeZone::Named(spec.context->info().time_zone) : TimeZone()) {
  if (thousands_separator == std::string_view(&decimal_separator, 1)) {
    Fail(Fault::kUser, "table {}: '{}thousands-separator' must differ from '{}decimal-separator'", spec.table,
         option_prefix, option_prefix);
  }
  if (options.Has("date-order")) {
    date_order = options.String("date-order") == "DMY" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  const std::string unit = options.String("epoch-unit");
  if (unit == "seconds") epoch_unit_nanos = kNanosPerSecond;
  if (unit == "millis") epoch_unit_nanos = kNanosPerMilli;
  if (unit == "micros") epoch_unit_nanos = 1000;
  if (unit == "nanos") epoch_unit_nanos = 1;
}

bool ValueSyntax::RespellNumber(std::string_view text, std::string& plain) const {
  constexpr std::string_view kTypographicMinus = "\u2212";
  const bool is_typographic = text.starts_with(kTypographicMinus);
  text.remove_prefix(is_typographic ? kTypographicMinus.size() : 0);
  plain.assign(is_typographic || ConsumeSign(text) ? "-" : "");
  const auto copy_digits = [&] {
    const size_t count = std::ranges::find_if_not(text, IsDigit) - text.begin();
    plain += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  const size_t leading = copy_digits();
  while (ConsumeThousandsSeparator(text, thousands_separator)) {
    if (leading < 1 || leading > 3 || copy_digits() != 3) return false;
  }
  if (Consume(text, decimal_separator)) plain += '.';
  plain += text;
  return text.find_first_of(".+-") != 0 && text.find('.') == std::string_view::npos;
}

bool ValueSyntax::RespellDate(std::string_view text, std::string& plain) const {
  DatePart day;
  DatePart month;
  DatePart year;
  if (!ConsumeDatePart(text, day) || !ConsumeDateSeparator(text) || !ConsumeDatePart(text, month) ||
      !ConsumeDateSeparator(text) || !ConsumeDatePart(text, year)) {
    return false;
  }
  if (day.digits == 4) {
    std::swap(day, year);
  } else if (day.digits == 0 || (month.digits > 0 && date_order == DateOrder::kMonthFirst)) {
    std::swap(day, month);
  } else if (month.digits > 0 && date_order == DateOrder::kUnknown) {
    return false;
  }
  if (year.digits != 4 || day.digits == 0 || day.digits > 2 || month.digits > 2) return false;
  plain.assign("0000-00-00");
  WriteDigits(year.value, 4, plain.data());
  WriteTwoDigits(month.value, &plain[5]);
  WriteTwoDigits(day.value, &plain[8]);
  if (text.empty()) return true;
  plain += ' ';
  // Web servers' logs have a colon here.
  return (Consume(text, 'T') || Consume(text, ':') || ConsumeDateSeparator(text)) && AppendTime(text, plain);
}

std::string ValueSyntax::Advise(std::string_view text, const Type& type) const {
  std::string plain;
  double number = 0;
  std::vector<std::string> advice;
  ValueSyntax other = *this;
  if (type.IsNumeric()) {
    const auto spells = [&](char decimal, std::string_view thousands) {
      other.decimal_separator = decimal;
      other.thousands_separator = thousands;
      return other.RespellNumber(text, plain) && ParseDouble(plain, number) && std::isfinite(number) &&
             (!type.IsInteger() || number == std::trunc(number));
    };
    for (const char decimal : {'.', ','}) {
      for (const std::string_view thousands : {"", ",", ".", " ", "'"}) {
        if (thousands.starts_with(decimal) || !spells(decimal, thousands)) continue;
        std::vector<std::string> settings;
        if (decimal != decimal_separator) {
          settings.push_back(fmt::format("'{}decimal-separator' = '{}'", option_prefix, decimal));
        }
        if (!thousands.empty() && thousands != thousands_separator) {
          settings.push_back(
              fmt::format("'{}thousands-separator' = '{}'", option_prefix, thousands == "'" ? "''" : thousands));
        }
        const bool needs_separator = text.find_first_not_of("+-0123456789") != std::string_view::npos;
        if (!settings.empty() && needs_separator) {
          advice.push_back(fmt::format("If it means {}, set {}.", plain, Join(settings, " and ")));
        }
        break;
      }
    }
  } else if (type.IsTimestamp() || type.id() == TypeId::kDate) {
    for (const DateOrder order : {DateOrder::kDayFirst, DateOrder::kMonthFirst}) {
      other.date_order = order;
      ParsedTimestamp timestamp;
      if (order == date_order || !other.RespellDate(text, plain) || !ParseTimestamp(plain, timestamp)) continue;
      if (!text.starts_with(plain.substr(0, 4)) &&
          std::ranges::all_of(text.substr(0, 5), [](char c) { return c < 'A'; })) {
        advice.push_back(fmt::format("If it means {}, set '{}date-order' = '{}'.", plain, option_prefix,
                                     order == DateOrder::kDayFirst ? "DMY" : "MDY"));
      }
    }
    if (epoch_unit_nanos == 0 && ParseDouble(text, number)) {
      advice.push_back(
          fmt::format("If it counts {} since 1970, set '{}epoch-unit' to 'seconds', 'millis', 'micros' or "
                      "'nanos'. If it is a spreadsheet's serial number, export the column as dates.",
                      type.IsTimestamp() ? "time" : "days", option_prefix));
    }
    if (advice.empty()) {
      advice.emplace_back(type.IsTimestamp() ? "Expected a time that exists, such as 2024-02-29 13:05:00."
                                             : "Expected a day that exists, such as 2024-02-29.");
    }
  }
  return Join(advice, " ");
}

}  // namespace millrace::formats
