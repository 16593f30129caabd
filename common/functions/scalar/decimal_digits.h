#pragma once

#include <string>

#include "common/types/values.h"

namespace millrace {

// A number without its sign, as 0.DIGITS times ten to the `point`. Java rounds a double from these digits, which are
// the ones it prints, and not from its binary value.
struct DecimalDigits {
  // `value` is finite.
  static DecimalDigits Of(double value);
  static DecimalDigits Of(Int128 value, int scale);

  // Keeps the first `count` digits. A half rounds up, unless `truncates`.
  void Keep(int64_t count, bool truncates = false);
  // '0' beyond the digits, on both sides.
  char At(int64_t index) const { return index >= 0 && index < std::ssize(digits) ? digits[index] : '0'; }
  double ToDouble() const;

  std::string digits;  // With no leading zero, and so empty for zero.
  int64_t point = 0;
};

}  // namespace millrace
