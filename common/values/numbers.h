#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "common/types/type.h"

// Numbers to and from text. Parsers take the whole text, trim nothing, and return false rather than throw.
// Formatters write at most kMaxNumberText bytes, and return the end of what they wrote.
namespace millrace {

inline constexpr size_t kMaxNumberText = 48;

// An optional sign, then digits. False on overflow.
bool ParseInteger(std::string_view text, int64_t& value);
// Also takes Java's "NaN", "Infinity" and "-Infinity", and its suffixes 'f' and 'd'.
bool ParseDouble(std::string_view text, double& value);
bool ParseFloat(std::string_view text, double& value);

char* FormatInteger(int64_t value, char* out);
// The shortest digits that read back, laid out as in Java: "1.0", "0.001", "1.0E7", "NaN".
char* FormatDouble(double value, char* out);
char* FormatFloat(double value, char* out);

// The largest value of an integer type; the smallest is -max - 1.
constexpr int64_t MaxInteger(TypeId type) {
  switch (type) {
    case TypeId::kTinyInt:
      return std::numeric_limits<int8_t>::max();
    case TypeId::kSmallInt:
      return std::numeric_limits<int16_t>::max();
    case TypeId::kInt:
      return std::numeric_limits<int32_t>::max();
    default:
      return std::numeric_limits<int64_t>::max();
  }
}
constexpr bool FitsInteger(int64_t value, TypeId type) {
  return value <= MaxInteger(type) && value >= -MaxInteger(type) - 1;
}
// How many high bits of an int64_t the type leaves unused.
constexpr int SpareBits(TypeId type) { return __builtin_clzll(static_cast<uint64_t>(MaxInteger(type))) - 1; }
// Keeps the low bits, as Java's integer arithmetic and narrowing do.
constexpr int64_t WrapInteger(uint64_t value, int spare_bits) {
  return static_cast<int64_t>(value << spare_bits) >> spare_bits;
}

// Division that rounds down, and its remainder, for a positive divisor.
constexpr int64_t FloorDiv(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }
constexpr int64_t FloorMod(int64_t value, int64_t divisor) {
  const int64_t remainder = value % divisor;
  return remainder < 0 ? remainder + divisor : remainder;
}

}  // namespace millrace
