#pragma once

#include <string_view>

#include "common/values/digits.h"

namespace millrace {

constexpr bool IsAsciiLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
constexpr bool IsOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
// Negative for any other character.
constexpr int HexDigit(char c) {
  return IsDigit(c) ? c - '0' : (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

template <typename Visit>
void ForEachUtf16Unit(char32_t character, Visit visit) {
  if (character < 0x10000) return visit(character);
  visit(0xD800 + ((character - 0x10000) >> 10));
  visit(0xDC00 + (character & 0x3FF));
}

}  // namespace millrace
