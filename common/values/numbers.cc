#include "common/values/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "common/values/decimal.h"
#include "common/values/digits.h"

namespace millrace {
namespace {

template <typename Real>
bool ParseReal(std::string_view text, double& value) {
  const bool negative = ConsumeSign(text);
  if (text.empty()) return false;
  Real magnitude = 0;
  if (IsDigit(text[0]) || text[0] == '.') {
    const char* end = text.data() + text.size();
    const auto [next, error] = fast_float::from_chars(text.data(), end, magnitude);
    if (error == std::errc::invalid_argument) return false;
    if (next != end && (next + 1 != end || ((*next | 0x20) != 'f' && (*next | 0x20) != 'd'))) return false;
  } else if (text == "Infinity") {
    magnitude = std::numeric_limits<Real>::infinity();
  } else if (text == "NaN") {
    value = std::numeric_limits<double>::quiet_NaN();
    return true;
  } else {
    return false;
  }
  value = negative ? -magnitude : magnitude;
  return true;
}

// Java 17 prints a whole number that is too large to be exact with one or two digits more than are needed.
template <typename Real>
SignificantDigits DigitsOfLargeWhole(Real value) {
  const int lost_bits = std::ilogb(value) - std::numeric_limits<Real>::digits - 1;
  const int dropped = std::max(lost_bits, 0) * 30103 / 100000;
  const auto unit = static_cast<uint64_t>(kPowersOfTen[dropped]);
  SignificantDigits result;
  const uint64_t kept = (static_cast<uint64_t>(value) + unit / 2) / unit;
  result.count = static_cast<int>(std::to_chars(result.digits, std::end(result.digits), kept).ptr - result.digits);
  result.point = result.count + dropped;
  while (result.digits[result.count - 1] == '0') --result.count;
  return result;
}

template <typename Real>
SignificantDigits DigitsOf(Real value) {
  constexpr auto kFirstInexact = static_cast<Real>(uint64_t{1} << std::numeric_limits<Real>::digits);
  if (value >= kFirstInexact && value < Real{0x1p63}) return DigitsOfLargeWhole(value);
  char text[32];
  const char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  SignificantDigits result{};
  const char* at = text;
  for (; *at != 'e'; ++at) {
    if (*at != '.') result.digits[result.count++] = *at;
  }
  std::from_chars(at + (at[1] == '+' ? 2 : 1), end, result.point);
  ++result.point;
  return result;
}

char* Write(std::string_view text, char* out) { return std::copy(text.begin(), text.end(), out); }

char* LayOut(const SignificantDigits& number, char* out) {
  const std::string_view digits(number.digits, number.count);
  const bool plain = number.point > -3 && number.point <= 7;
  if (plain && number.point <= 0) return Write(digits, std::fill_n(Write("0.", out), -number.point, '0'));
  const int whole = plain ? number.point : 1;
  out = Write(digits.substr(0, whole), out);
  out = std::fill_n(out, std::max(whole - number.count, 0), '0');
  *out++ = '.';
  out = Write(whole < number.count ? digits.substr(whole) : "0", out);
  return plain ? out : FormatInteger(number.point - 1, Write("E", out));
}

constexpr uint64_t kEightDigits = 100'000'000;
constexpr uint64_t kZeros = 0x3030303030303030;

// The eight digits of a number below kEightDigits, one in each byte and the first lowest. Lanes are halved three times.
uint64_t DigitBytes(uint64_t value) {
  const uint64_t fours = value / 10'000 | value % 10'000 << 32;
  const uint64_t hundreds = fours * 10'486 >> 20 & 0x0000007F0000007F;
  const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
  const uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
  return tens | (twos - tens * 10) << 8;
}

// Has no branch on the length of a short number, which would be hard to predict.
char* FormatMagnitude(uint64_t value, char* out) {
  if (value >= kEightDigits) {
    out = FormatMagnitude(value / kEightDigits, out);
    Store(out, DigitBytes(value % kEightDigits) | kZeros);
    return out + 8;
  }
  const uint64_t digits = DigitBytes(value);
  const int zeros = std::countr_zero(digits | uint64_t{1} << 56) / 8;
  Store(out, (digits | kZeros) >> (8 * zeros));
  return out + 8 - zeros;
}

// Most doubles in data have few decimals. No other number of 15 digits reads back the same, so these are the shortest.
char* FormatFewDecimals(double value, char* out) {
  if (value < 1e-3 || value >= 1e7) return nullptr;
  const auto scaled = static_cast<int64_t>(value * kEightDigits + 0.5);  // NOLINT(bugprone-incorrect-roundings)
  if (static_cast<double>(scaled) / kEightDigits != value) return nullptr;
  out = FormatMagnitude(scaled / kEightDigits, out);
  const uint64_t decimals = DigitBytes(scaled % kEightDigits);
  *out = '.';
  Store(out + 1, decimals | kZeros);
  return out + 9 - std::countl_zero(decimals | 1) / 8;
}

template <typename Real>
char* FormatReal(Real value, char* out) {
  if (std::isnan(value)) return Write("NaN", out);
  if (std::signbit(value)) *out++ = '-';
  if (std::isinf(value)) return Write("Infinity", out);
  if (char* end = std::is_same_v<Real, double> ? FormatFewDecimals(std::abs(value), out) : nullptr) return end;
  return value == 0 ? Write("0.0", out) : LayOut(DigitsOf(std::abs(value)), out);
}

}  // namespace

bool ParseInteger(std::string_view text, int64_t& value) {
  const bool negative = ConsumeSign(text);
  while (text.size() > 19 && text[0] == '0') text.remove_prefix(1);
  if (text.empty() || text.size() > 19) return false;
  uint64_t magnitude = 0;
  for (const char c : text) {
    if (!IsDigit(c)) return false;
    magnitude = magnitude * 10 + (c - '0');
  }
  value = static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
  return magnitude <= uint64_t{INT64_MAX} + (negative ? 1 : 0);
}

bool ParseDouble(std::string_view text, double& value) { return ParseReal<double>(text, value); }
bool ParseFloat(std::string_view text, double& value) { return ParseReal<float>(text, value); }

char* FormatInteger(int64_t value, char* out) {
  *out = '-';
  return FormatMagnitude(value < 0 ? 0 - static_cast<uint64_t>(value) : value, out + (value < 0 ? 1 : 0));
}
char* FormatDouble(double value, char* out) { return FormatReal(value, out); }
char* FormatFloat(double value, char* out) { return FormatReal(static_cast<float>(value), out); }

SignificantDigits DigitsOfDouble(double value) { return DigitsOf(value); }

}  // namespace millrace
