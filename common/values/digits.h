#pragma once

#include <cstdint>
#include <string_view>

#include "common/types/values.h"

// The pieces from which numbers and times are read and written.
namespace millrace {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// `value` is below 100.
inline char* WriteTwoDigits(unsigned value, char* out) {
  out[0] = static_cast<char>('0' + value / 10);
  out[1] = static_cast<char>('0' + value % 10);
  return out + 2;
}

// Exactly the last `width` digits.
inline char* WriteDigits(uint64_t value, int width, char* out) {
  for (int i = width - 1; i >= 0; --i, value /= 10) out[i] = static_cast<char>('0' + value % 10);
  return out + width;
}

// Takes `c` off the front, if it is there.
inline bool Consume(std::string_view& text, char c) {
  if (text.empty() || text.front() != c) return false;
  text.remove_prefix(1);
  return true;
}

// Takes a sign off the front, and says whether it was a minus.
inline bool ConsumeSign(std::string_view& text) { return !Consume(text, '+') && Consume(text, '-'); }

// Takes from `least` to `most` digits off the front; `most` is at most 18.
template <typename T>
bool ConsumeDigits(std::string_view& text, size_t least, size_t most, T& value) {
  size_t count = 0;
  for (value = 0; count < most && count < text.size() && IsDigit(text[count]); ++count) {
    value = value * 10 + (text[count] - '0');
  }
  text.remove_prefix(count);
  return count >= least;
}

// The digits of a finite, positive double as Java prints them: the value is 0.DIGITS times ten to the `point`.
struct SignificantDigits {
  char digits[24];
  int count;
  int point;
};
SignificantDigits DigitsOfDouble(double value);

}  // namespace millrace
