#include "common/values/utf8.h"

#include <unicode/utf8.h>

#include <algorithm>

#include "common/types/values.h"

namespace millrace {
namespace {

constexpr uint64_t kHighBits = 0x8080808080808080;
constexpr char32_t kReplacement = 0xFFFD;

// Negative for a malformed sequence, which it also moves past.
UChar32 NextChecked(std::string_view bytes, size_t& offset) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  UChar32 character = 0;
  U8_NEXT(data, offset, bytes.size(), character);
  return character;
}

}  // namespace

bool IsAscii(std::string_view bytes) {
  const char* data = bytes.data();
  const size_t size = bytes.size();
  uint64_t bits = 0;
  if (size >= 16) {
    using Block = uint64_t __attribute__((vector_size(16)));
    auto block = Load<Block>(data + size - 16);
    for (size_t i = 0; i + 16 < size; i += 16) block |= Load<Block>(data + i);
    bits = block[0] | block[1];
  } else if (size >= 8) {
    bits = Load<uint64_t>(data) | Load<uint64_t>(data + size - 8);
  } else if (size >= 4) {
    bits = Load<uint32_t>(data) | Load<uint32_t>(data + size - 4);
  } else if (size > 0) {
    bits = static_cast<uint8_t>(data[0] | data[size / 2] | data[size - 1]);
  }
  return (bits & kHighBits) == 0;
}

bool IsValidUtf8(std::string_view bytes) {
  if (IsAscii(bytes)) return true;
  for (size_t offset = 0; offset < bytes.size();) {
    if (offset + 8 <= bytes.size() && (Load<uint64_t>(bytes.data() + offset) & kHighBits) == 0) {
      offset += 8;
    } else if (NextChecked(bytes, offset) < 0) {
      return false;
    }
  }
  return true;
}

std::string RepairUtf8(std::string_view bytes) {
  std::string text;
  for (size_t offset = 0; offset < bytes.size();) {
    const UChar32 character = NextChecked(bytes, offset);
    AppendCharacter(character < 0 ? kReplacement : character, text);
  }
  return text;
}

size_t CountCharacters(std::string_view text) {
  return IsAscii(text) ? text.size() : text.size() - std::ranges::count_if(text, IsContinuationByte);
}

size_t OffsetOfCharacter(std::string_view text, size_t index) {
  if (index >= text.size()) return text.size();
  if (IsAscii(text.substr(0, index))) return index;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (!IsContinuationByte(text[offset]) && index-- == 0) return offset;
  }
  return text.size();
}

char32_t NextCharacter(std::string_view text, size_t& offset) {
  const UChar32 character = NextChecked(text, offset);
  return character < 0 ? kReplacement : character;
}

char* EncodeCharacter(char32_t character, char* out) {
  if (U_IS_SURROGATE(character) || character > 0x10FFFF) character = '?';
  size_t size = 0;
  U8_APPEND_UNSAFE(out, size, character);
  return out + size;
}

void AppendCharacter(char32_t character, std::string& out) {
  char bytes[4];
  out.append(bytes, EncodeCharacter(character, bytes));
}

}  // namespace millrace
