#include "common/values/decimal.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/values/digits.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

constexpr int kLimbDigits = 19;  // The largest power of ten in 64 bits.

UInt128 Magnitude(Int128 value) { return value < 0 ? -static_cast<UInt128>(value) : value; }
uint64_t LimbPower(int digits) { return static_cast<uint64_t>(kPowersOfTen[digits]); }

// An unsigned integer of 256 bits, which holds the product of any two decimals.
struct Wide {
  UInt128 high = 0;
  UInt128 low = 0;

  std::strong_ordering operator<=>(const Wide& other) const {
    return high != other.high ? high <=> other.high : low <=> other.low;
  }

  static Wide Product(UInt128 a, UInt128 b) {
    const UInt128 a_low = static_cast<uint64_t>(a);
    const UInt128 b_low = static_cast<uint64_t>(b);
    const UInt128 bottom = a_low * b_low;
    const UInt128 left = (a >> 64) * b_low + (bottom >> 64);
    const UInt128 right = a_low * (b >> 64) + static_cast<uint64_t>(left);
    return {(a >> 64) * (b >> 64) + (left >> 64) + (right >> 64), right << 64 | static_cast<uint64_t>(bottom)};
  }

  Wide operator+(const Wide& other) const {
    const UInt128 sum = low + other.low;
    return {high + other.high + (sum < low ? 1 : 0), sum};
  }
  Wide operator-(const Wide& other) const { return {high - other.high - (low < other.low ? 1 : 0), low - other.low}; }

  // False on overflow.
  bool ScaleUp(int digits) {
    for (; digits > 0; digits -= 38) {
      const UInt128 factor = kPowersOfTen[std::min(digits, 38)];
      UInt128 upper = 0;
      if (__builtin_mul_overflow(high, factor, &upper)) return false;
      *this = Product(low, factor);
      if (__builtin_add_overflow(high, upper, &high)) return false;
    }
    return true;
  }

  // Returns the remainder. The divisor is below 2^127.
  UInt128 Divide(UInt128 divisor) {
    UInt128 remainder = 0;
    if (high != 0) {
      remainder = high % divisor;
      high /= divisor;
    }
    if (remainder == 0) {
      const UInt128 quotient = low / divisor;
      remainder = low - quotient * divisor;
      low = quotient;
      return remainder;
    }
    // Long division, by as many bits at a time as fit above the divisor.
    const auto top = static_cast<uint64_t>(divisor >> 64);
    const int room = top == 0 ? 64 : __builtin_clzll(top);
    for (int left = 128; left > 0; left -= room) {
      const int bits = std::min(room, left);
      const UInt128 part = remainder << bits | low >> (128 - bits);
      const UInt128 quotient = part / divisor;
      remainder = part - quotient * divisor;
      low = low << bits | quotient;
    }
    return remainder;
  }

  void DivideRounding(UInt128 divisor) {
    const UInt128 remainder = Divide(divisor);
    if (remainder >= divisor - remainder) *this = *this + Wide{0, 1};
  }
};

Wide Scaled(Int128 value, int digits) { return Wide::Product(Magnitude(value), kPowersOfTen[digits]); }

bool Narrow(Wide magnitude, bool negative, int scale, DecimalShape shape, Int128& result) {
  result = 0;
  if (scale < shape.scale && !magnitude.ScaleUp(shape.scale - scale)) return false;
  if (scale > shape.scale) {
    int excess = scale - shape.scale;
    for (; excess > kLimbDigits; excess -= kLimbDigits) magnitude.Divide(LimbPower(kLimbDigits));
    magnitude.DivideRounding(LimbPower(excess));
  }
  if (magnitude.high != 0 || magnitude.low >= static_cast<UInt128>(kPowersOfTen[shape.precision])) return false;
  result = negative ? -static_cast<Int128>(magnitude.low) : static_cast<Int128>(magnitude.low);
  return true;
}

std::string_view ConsumeDigitRun(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view run(text.data(), count);
  text.remove_prefix(count);
  return run;
}

// The number whose digits are `whole` then `fraction`, with the point moved right by `exponent`.
bool FromDigits(std::string_view whole, std::string_view fraction, int64_t exponent, DecimalShape shape,
                Int128& value) {
  int64_t wanted = static_cast<int64_t>(whole.size()) + exponent + shape.scale;
  value = 0;
  for (const std::string_view part : {whole, fraction}) {
    for (const char digit : part) {
      if (wanted <= 0) {
        value += wanted == 0 && digit >= '5' ? 1 : 0;
        return FitsDecimal(value, shape.precision);
      }
      if (value >= kPowersOfTen[37]) return false;
      value = value * 10 + (digit - '0');
      --wanted;
    }
  }
  if (value == 0) return true;
  if (wanted > shape.precision || value >= kPowersOfTen[shape.precision - wanted]) return false;
  value *= kPowersOfTen[wanted];
  return true;
}

}  // namespace

DecimalParse ParseDecimal(std::string_view text, DecimalShape shape, Int128& value) {
  const bool negative = ConsumeSign(text);
  const std::string_view whole = ConsumeDigitRun(text);
  const std::string_view fraction = Consume(text, '.') ? ConsumeDigitRun(text) : std::string_view();
  if (whole.empty() && fraction.empty()) return DecimalParse::kMalformed;
  int64_t exponent = 0;
  if (!text.empty() &&
      ((text[0] | 0x20) != 'e' || !ParseInteger(text.substr(1), exponent) || !FitsInteger(exponent, TypeId::kInt))) {
    return DecimalParse::kMalformed;
  }
  if (!FromDigits(whole, fraction, exponent, shape, value)) {
    value = 0;
    return DecimalParse::kOverflow;
  }
  if (negative) value = -value;
  return DecimalParse::kOk;
}

char* FormatDecimal(Int128 value, int scale, char* out) {
  if (value < 0) *out++ = '-';
  const UInt128 magnitude = Magnitude(value);
  if (magnitude < LimbPower(18) && scale > 0 && scale < 18) {
    out = FormatInteger(static_cast<int64_t>(static_cast<uint64_t>(magnitude) / LimbPower(scale)), out);
    // A leading 1 keeps the fraction's zeros, and gives way to the point.
    char* end = FormatInteger(
        static_cast<int64_t>(static_cast<uint64_t>(magnitude) % LimbPower(scale) + LimbPower(scale)), out);
    *out = '.';
    return end;
  }
  char digits[40];
  char* end = nullptr;
  if (magnitude >> 64 == 0) {
    end = std::to_chars(digits, digits + 20, static_cast<uint64_t>(magnitude)).ptr;
  } else {
    end = std::to_chars(digits, digits + 20, static_cast<uint64_t>(magnitude / LimbPower(kLimbDigits))).ptr;
    end = WriteDigits(static_cast<uint64_t>(magnitude % LimbPower(kLimbDigits)), kLimbDigits, end);
  }
  const int count = static_cast<int>(end - digits);
  const int whole = std::max(count - scale, 0);
  out = whole == 0 ? std::fill_n(out, 1, '0') : std::copy_n(digits, whole, out);
  if (scale == 0) return out;
  *out++ = '.';
  return std::copy(digits + whole, end, std::fill_n(out, scale - (count - whole), '0'));
}

bool RescaleDecimal(Int128 value, int scale, DecimalShape shape, Int128& result) {
  const int gain = shape.scale - scale;
  if (gain >= 0 && gain <= shape.precision) {
    const bool fits = FitsDecimal(value, shape.precision - gain);
    result = fits ? value * kPowersOfTen[gain] : 0;
    return fits;
  }
  return Narrow({0, Magnitude(value)}, value < 0, scale, shape, result);
}

bool DoubleToDecimal(double value, DecimalShape shape, Int128& result) {
  result = 0;
  if (value == 0 || !std::isfinite(value)) return value == 0;
  const SignificantDigits number = DigitsOfDouble(std::abs(value));
  const bool fits = FromDigits({}, std::string_view(number.digits, number.count), number.point, shape, result);
  result = !fits ? 0 : value < 0 ? -result : result;
  return fits;
}

double DecimalToDouble(Int128 value, int scale) {
  // Both are exact as doubles, so the one division rounds correctly.
  if (Magnitude(value) >> 53 == 0 && scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(value)) /
           static_cast<double>(static_cast<int64_t>(kPowersOfTen[scale]));
  }
  char text[kMaxNumberText];
  double result = 0;
  ParseDouble(std::string_view(text, FormatDecimal(value, scale, text)), result);
  return result;
}

bool AddDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result) {
  const int scale = std::max(scale_a, scale_b);
  const Wide left = Scaled(a, scale - scale_a);
  const Wide right = Scaled(b, scale - scale_b);
  if ((a < 0) == (b < 0)) return Narrow(left + right, a < 0, scale, shape, result);
  if (std::is_lt(left <=> right)) return Narrow(right - left, b < 0, scale, shape, result);
  return Narrow(left - right, a < 0, scale, shape, result);
}

bool MultiplyDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result) {
  return Narrow(Wide::Product(Magnitude(a), Magnitude(b)), (a < 0) != (b < 0), scale_a + scale_b, shape, result);
}

bool DivideDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result) {
  const int gain = shape.scale + scale_b - scale_a;
  Wide quotient{0, Magnitude(a)};
  result = 0;
  if (gain < 0) {
    quotient.Divide(Magnitude(b));
  } else if (quotient.ScaleUp(gain)) {
    quotient.DivideRounding(Magnitude(b));
  } else {
    return false;
  }
  return Narrow(quotient, (a < 0) != (b < 0), shape.scale - std::min(gain, 0), shape, result);
}

bool RemainderOfDecimals(Int128 a, int scale_a, Int128 b, int scale_b, DecimalShape shape, Int128& result) {
  const int scale = std::max(scale_a, scale_b);
  Wide dividend = Scaled(a, scale - scale_a);
  const Wide divisor = Scaled(b, scale - scale_b);
  // Only one of the two was scaled, so a divisor that is not the larger is narrow.
  return Narrow(std::is_lt(dividend <=> divisor) ? dividend : Wide{0, dividend.Divide(divisor.low)}, a < 0, scale,
                shape, result);
}

int CompareDecimals(Int128 a, int scale_a, Int128 b, int scale_b) {
  if ((a < 0) != (b < 0)) return a < 0 ? -1 : 1;
  const int scale = std::max(scale_a, scale_b);
  const auto order = Scaled(a, scale - scale_a) <=> Scaled(b, scale - scale_b);
  if (std::is_eq(order)) return 0;
  return std::is_lt(order) != (a < 0) ? -1 : 1;
}

}  // namespace millrace
