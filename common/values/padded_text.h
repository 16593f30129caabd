#pragma once

#include "common/types/values.h"

namespace millrace {

// Stores StringRef(text, size) without a branch on the size. It reads 12 bytes of `text`.
[[gnu::always_inline]] inline void StorePaddedText(const char* text, size_t size, StringRef* into) {
  static constexpr uint8_t kOnesThenZeros[24] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
  const uint8_t* mask =
      kOnesThenZeros + StringRef::kInlineSize - (size < StringRef::kInlineSize ? size : StringRef::kInlineSize);
  const uint64_t is_long = 0 - static_cast<uint64_t>(size > StringRef::kInlineSize);
  const uint64_t tail = Load<uint64_t>(text + 4) & Load<uint64_t>(mask + 4);
  char* bytes = reinterpret_cast<char*>(into);
  Store(bytes, size | uint64_t{Load<uint32_t>(text) & Load<uint32_t>(mask)} << 32);
  Store(bytes + 8, tail ^ ((tail ^ reinterpret_cast<uint64_t>(text)) & is_long));
}

// As StringRef(text.substr(start, size)), and faster for short parts of varying sizes.
[[gnu::always_inline]] inline StringRef PartOf(std::string_view text, size_t start, size_t size) {
  if (start + StringRef::kInlineSize > text.size()) return {text.data() + start, size};
  StringRef part;
  StorePaddedText(text.data() + start, size, &part);
  return part;
}

}  // namespace millrace
