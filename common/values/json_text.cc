#include "common/values/json_text.h"

#include "common/types/values.h"

namespace millrace {
namespace {

constexpr bool NeedsEscape(char c) { return static_cast<uint8_t>(c) < 0x20 || c == '"' || c == '\\'; }

constexpr bool AnyNeedsEscape(uint64_t word) {
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  const uint64_t borrows = (word - kOnes * 0x20) | ((word ^ kOnes * '"') - kOnes) | ((word ^ kOnes * '\\') - kOnes);
  return (borrows & ~word & kOnes * 0x80) != 0;
}

size_t PlainPrefix(std::string_view text) {
  size_t size = 0;
  while (size + 8 <= text.size() && !AnyNeedsEscape(Load<uint64_t>(text.data() + size))) size += 8;
  while (size < text.size() && !NeedsEscape(text[size])) ++size;
  return size;
}

void AppendEscape(char c, std::string& out) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  out += '\\';
  if (const size_t at = kShort.find(c); at != std::string_view::npos) {
    out += "\"\\bfnrt"[at];
  } else {
    out += c < 0x10 ? "u000" : "u001";
    out += "0123456789ABCDEF"[c & 15];
  }
}

}  // namespace

void AppendJsonString(std::string_view utf8, std::string& out) {
  out += '"';
  while (true) {
    const size_t plain = PlainPrefix(utf8);
    out.append(utf8.data(), plain);
    if (plain == utf8.size()) break;
    AppendEscape(utf8[plain], out);
    utf8.remove_prefix(plain + 1);
  }
  out += '"';
}

}  // namespace millrace
