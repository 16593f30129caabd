#pragma once

#include <string>
#include <string_view>

// Apart from the first three, these expect valid UTF-8.
namespace millrace {

bool IsAscii(std::string_view bytes);
bool IsValidUtf8(std::string_view bytes);
// With U+FFFD for each malformed sequence.
std::string RepairUtf8(std::string_view bytes);

constexpr bool IsContinuationByte(char byte) { return (byte & 0xC0) == 0x80; }
size_t CountCharacters(std::string_view text);
// The byte offset of the character with this index, or text.size() if there is none.
size_t OffsetOfCharacter(std::string_view text, size_t index);
// Reads the character at `offset`, and moves past it.
char32_t NextCharacter(std::string_view text, size_t& offset);
// Writes at most 4 bytes, '?' for a surrogate, and returns their end.
char* EncodeCharacter(char32_t character, char* out);
void AppendCharacter(char32_t character, std::string& out);

}  // namespace millrace
