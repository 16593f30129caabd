#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/values/time_zone.h"
#include "connectors/formats/format.h"

namespace millrace::formats {

// How a table's text spells numbers and times, where the text alone cannot tell.
struct ValueSyntax {
  enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

  // Those that it reads, with the others that every text format has.
  static std::vector<sdk::Option> Options();

  ValueSyntax() = default;
  ValueSyntax(const DecoderSpec& spec, const sdk::Options& options);

  bool has_plain_numbers() const { return decimal_separator == '.' && thousands_separator.empty(); }
  // Each rewrites `text` as SQL spells it, and returns false if it is no such value in this syntax.
  bool RespellNumber(std::string_view text, std::string& plain) const;
  // "2024/02/29", "29 Feb 2024", "Feb 29, 2024" or, with a date order, "29.02.2024"; then perhaps a time.
  bool RespellDate(std::string_view text, std::string& plain) const;
  // A sentence on which option would make `text` a value of this type, or "".
  std::string Advise(std::string_view text, const Type& type) const;

  std::string option_prefix;
  char decimal_separator = '.';
  std::string thousands_separator;
  DateOrder date_order = DateOrder::kUnknown;
  // What a number in a timestamp column counts; 0 if numbers are refused.
  int64_t epoch_unit_nanos = 0;
  // For a TIMESTAMP_LTZ that names no zone.
  TimeZone zone;
};

}  // namespace millrace::formats
