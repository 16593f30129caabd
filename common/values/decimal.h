#pragma once

#include <array>
#include <string_view>

#include "common/types/values.h"

// Decimals, as unscaled integers. Results round half away from zero. A function that returns bool gives false where
// the result needs more digits than its type has, which SQL turns into NULL.
namespace millrace {

struct DecimalShape {
  int precision;
  int scale;
};

inline constexpr std::array<Int128, 39> kPowersOfTen = [] {
  std::array<Int128, 39> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

constexpr bool FitsDecimal(Int128 value, int precision) {
  return value < kPowersOfTen[precision] && value > -kPowersOfTen[precision];
}

// Takes "12", "-1.50", ".5", "1e3". Trims nothing.
enum class DecimalParse : uint8_t { kOk, kOverflow, kMalformed };
DecimalParse ParseDecimal(std::string_view text, DecimalShape shape, Int128& value);
// Writes every digit of the scale and no exponent, in at most kMaxNumberText bytes. Returns the end.
char* FormatDecimal(Int128 value, int scale, char* out);

// An integer is a decimal of scale 0.
bool RescaleDecimal(Int128 value, int scale, DecimalShape shape, Int128& result);
// Also false for NaN and the infinities.
bool DoubleToDecimal(double value, DecimalShape shape, Int128& result);
double DecimalToDouble(Int128 value, int scale);

// Exact until the one rounding to `shape`.
bool AddDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result);
bool MultiplyDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result);
// For these two `b` is not zero.
bool DivideDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result);
bool RemainderOfDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result);
// Negative, zero or positive.
int CompareDecimals(Int128 a, int scale_a, Int128 b, int scale_b);

}  // namespace millrace
