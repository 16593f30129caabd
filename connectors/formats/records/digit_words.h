#pragma once

#include <bit>

#include "common/types/values.h"

// Digits, eight at a time. Each function reads eight bytes.
namespace millrace::formats {

// How many digits start at `at`, up to 8.
inline size_t CountDigitsInWord(const char* at) {
  const uint64_t digits = Load<uint64_t>(at) ^ 0x3030303030303030;
  return std::countr_zero((digits | (digits + 0x7676767676767676)) & 0x8080808080808080) / 8;
}

// 1 to 8 digits at the top of a word, which is not 0.
inline uint64_t WordOfDigits(const char* at, size_t count) { return Load<uint64_t>(at) << ((0 - 8 * count) & 63); }

inline uint64_t ValueOfWord(uint64_t word) {
  uint64_t digits = word & 0x0F0F0F0F0F0F0F0F;
  digits = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
  digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
  return (digits * (uint64_t{10'000} << 32 | 1)) >> 32;
}

// The number that 1 to 8 digits spell.
inline uint64_t ValueOfDigits(const char* at, size_t count) { return ValueOfWord(WordOfDigits(at, count)); }

}  // namespace millrace::formats
