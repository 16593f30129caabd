#include "common/functions/scalar/decimal_digits.h"

#include <cmath>

#include "common/values/decimal.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"

namespace millrace {

DecimalDigits DecimalDigits::Of(double value) {
  if (value == 0) return {"", 1};
  const SignificantDigits number = DigitsOfDouble(std::abs(value));
  return {std::string(number.digits, number.count), number.point};
}

DecimalDigits DecimalDigits::Of(Int128 value, int scale) {
  if (value == 0) return {"", 1};
  char text[kMaxNumberText];
  char* end = FormatDecimal(value < 0 ? -value : value, 0, text);
  return {std::string(text, end), end - text - scale};
}

void DecimalDigits::Keep(int64_t count, bool truncates) {
  if (count >= std::ssize(digits)) return;
  const bool rounds_up = !truncates && At(count) >= '5';
  digits.resize(std::max<int64_t>(count, 0));
  if (!rounds_up) return;
  while (digits.ends_with('9')) digits.pop_back();
  if (digits.empty()) {
    digits = "1";
    ++point;
  } else {
    ++digits.back();
  }
}

double DecimalDigits::ToDouble() const {
  double value = 0;
  ParseDouble("0." + digits + "0e" + std::to_string(point), value);
  return value;
}

}  // namespace millrace
