// Byte scanning, compiled once for each instruction set. Include it after hwy/foreach_target.h.
#if defined(MILLRACE_FORMATS_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_FORMATS_SCAN_INL_H
#undef MILLRACE_FORMATS_SCAN_INL_H
#else
#define MILLRACE_FORMATS_SCAN_INL_H
#endif

#include <hwy/highway.h>

#include <bit>

#include "common/values/digits.h"
#include "common/values/find_bytes-inl.h"
#include "connectors/formats/records/line_block.h"
#include "connectors/formats/records/row_slots.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::formats::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using millrace::HWY_NAMESPACE::CountDigits;
using millrace::HWY_NAMESPACE::EndsPlainJsonText;
using millrace::HWY_NAMESPACE::FindAll;
using millrace::HWY_NAMESPACE::IsNotDigit;

struct IsByte {
  template <typename Tag, typename Vector>
  HWY_INLINE auto operator()(Tag tag, Vector bytes, size_t /*offset*/) const {
    return hn::Eq(bytes, hn::Set(tag, wanted));
  }
  uint8_t wanted;
};

// The first byte from `at` on for which `test` holds. There must be one, with 128 readable bytes from it on.
template <typename Test>
HWY_INLINE const char* FindFirst(const char* at, const Test& test) {
  // Two vectors at once, because guessing wrongly which of them ends a text costs more than the second.
  for (;; at += 128) {
    const uint64_t near = FindAll<64>(at, test);
    const uint64_t far = FindAll<64>(at + 64, test);
    if (HWY_UNLIKELY((near | far) == 0)) continue;
    const size_t first = std::countr_zero(near);
    return at + first + (std::countr_zero(far) & (0 - (first >> 6)));
  }
}

// The number that 1 to 8 digits spell.
HWY_INLINE uint64_t ValueOfDigits(const char* at, size_t count) {
  uint64_t digits = (Load<uint64_t>(at) << (64 - 8 * count)) & 0x0F0F0F0F0F0F0F0F;
  digits = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
  digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
  return (digits * (uint64_t{10'000} << 32 | 1)) >> 32;
}

// Reads an optional minus and 1 to 16 digits, and returns their end; nullptr if there are none or more.
HWY_INLINE const char* ScanInteger(const char* at, int64_t& value) {
  int64_t sign = 0;
  size_t count = CountDigits(at);
  if (HWY_UNLIKELY(count == 0)) {
    if (*at != '-' || (count = CountDigits(++at)) == 0) return nullptr;
    sign = -1;
  }
  uint64_t magnitude = 0;
  if (HWY_LIKELY(count <= 8)) {
    magnitude = ValueOfDigits(at, count);
  } else {
    if (IsDigit(at[count])) return nullptr;
    magnitude = ValueOfDigits(at, count - 8) * 100'000'000 + ValueOfDigits(at + count - 8, 8);
  }
  value = (static_cast<int64_t>(magnitude) ^ sign) - sign;
  return at + count;
}

// Stores StringRef(text, size) without a branch on the size. It reads 12 bytes of `text`.
HWY_INLINE void StorePaddedText(const char* text, size_t size, StringRef* into) {
  static constexpr uint8_t kOnesThenZeros[24] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
  const uint8_t* mask = kOnesThenZeros + StringRef::kInlineSize - HWY_MIN(size, StringRef::kInlineSize);
  const uint64_t is_long = 0 - static_cast<uint64_t>(size > StringRef::kInlineSize);
  const uint64_t tail = Load<uint64_t>(text + 4) & Load<uint64_t>(mask + 4);
  char* bytes = reinterpret_cast<char*>(into);
  Store(bytes, size | uint64_t{Load<uint32_t>(text) & Load<uint32_t>(mask)} << 32);
  Store(bytes + 8, tail ^ ((tail ^ reinterpret_cast<uint64_t>(text)) & is_long));
}

// Moves to `to` the cursors for which `read`(at, line) gives a new place, and leaves those for which it gives nullptr.
template <typename Read>
HWY_NOINLINE void Advance(const char* base, LineCursors& from, LineCursors& to, const Read& reader) {
  const Read read = reader;  // A local copy stays in registers, as no store can reach it.
  LineCursor* stayed = from.begin();
  LineCursor* moved = to.end();
  for (const LineCursor cursor : from) {
    const char* end = read(base + cursor.offset, cursor.line);
    if (HWY_LIKELY(end != nullptr)) {
      *moved++ = {static_cast<uint32_t>(end - base), cursor.line};
    } else {
      *stayed++ = cursor;
    }
  }
  from.size = stayed - from.begin();
  to.size = moved - to.begin();
}

// The slots of one column that a block's lines fill.
template <typename T>
struct LineSlots {
  LineSlots(SlotColumn& column, size_t first) : values(column.values<T>() + first), nulls(column.nulls() + first) {}

  HWY_INLINE T* Fill(size_t line) const {
    nulls[line] = 0;
    return values + line;
  }

  T* values;
  uint8_t* nulls;
};

}  // namespace millrace::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
