#include "connectors/cell_text.h"

#include "common/base/text.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"

namespace millrace {

using sdk::Kind;

bool SetFromText(sdk::Cell cell, sdk::Field field, std::string_view text) {
  const auto set = [&](bool parsed, const auto& value) {
    if (parsed) cell.Set(value);
    return parsed;
  };
  sdk::Decimal decimal{0, field.scale()};
  int64_t number = 0;
  double real = 0;
  ParsedTimestamp time{};
  switch (field.kind()) {
    case Kind::kBoolean:
      return set(ParseFlag(text).has_value(), ParseFlag(text) == true);
    case Kind::kInteger:
      return set(ParseInteger(text, number) && FitsInteger(number, static_cast<TypeId>(field.type())), number);
    case Kind::kFloat:
      return set(ParseDouble(text, real), real);
    case Kind::kDecimal:
      return set(ParseDecimal(text, {field.precision(), field.scale()}, decimal.unscaled) == DecimalParse::kOk,
                 decimal);
    case Kind::kDate:
      return ParseDate(text, number) && set(true, sdk::Date{number});
    case Kind::kTime:
      return ParseTime(text, number) && set(true, sdk::Time{number});
    case Kind::kTimestamp:
      return ParseTimestamp(text, time) &&
             set(true, sdk::Timestamp{MillisOf(time.InUtc()), NanosOfMilli(time.InUtc())});
    default:
      return set(true, text);
  }
}

}  // namespace millrace
