#include "common/values/terminal_text.h"

#include <fmt/core.h>
#include <unicode/uchar.h>

#include <algorithm>

#include "common/values/utf8.h"

namespace millrace {
namespace {

bool IsControl(char32_t character) {
  const auto code = static_cast<UChar32>(character);
  return (U_GET_GC_MASK(code) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) != 0 ||
         u_hasBinaryProperty(code, UCHAR_BIDI_CONTROL);
}

size_t CellsOf(char32_t character) {
  const auto code = static_cast<UChar32>(character);
  if ((U_GET_GC_MASK(code) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) return 0;
  const int kind = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
  return kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
}

}  // namespace

std::string ForTerminal(std::string_view text, bool keep_line_breaks) {
  const auto is_plain = [&](char byte) { return (byte >= ' ' && byte <= '~') || (byte == '\n' && keep_line_breaks); };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  const std::string valid = RepairUtf8(text);
  std::string shown;
  for (size_t offset = 0; offset < valid.size();) {
    const char32_t character = NextCharacter(valid, offset);
    if (character == '\n') {
      shown += keep_line_breaks ? "\n" : "\\n";
    } else if (character == '\t') {
      shown += "\\t";
    } else if (IsControl(character)) {
      shown += fmt::format("\\u{:04x}", static_cast<uint32_t>(character));
    } else {
      AppendCharacter(character, shown);
    }
  }
  return shown;
}

size_t DisplayWidth(std::string_view text) {
  if (IsAscii(text)) return text.size();
  size_t width = 0;
  for (size_t offset = 0; offset < text.size();) width += CellsOf(NextCharacter(text, offset));
  return width;
}

std::string_view FitToWidth(std::string_view text, size_t width) {
  for (size_t offset = 0, used = 0; offset < text.size();) {
    const size_t start = offset;
    used += CellsOf(NextCharacter(text, offset));
    if (used > width) return text.substr(0, start);
  }
  return text;
}

}  // namespace millrace
