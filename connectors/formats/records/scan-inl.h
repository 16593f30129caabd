// Byte scanning, compiled once for each instruction set. Include it after hwy/foreach_target.h.
#if defined(MILLRACE_FORMATS_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_FORMATS_SCAN_INL_H
#undef MILLRACE_FORMATS_SCAN_INL_H
#else
#define MILLRACE_FORMATS_SCAN_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>

#include "common/values/decimal.h"
#include "common/values/digits.h"
#include "common/values/find_bytes-inl.h"
#include "common/values/numbers.h"
#include "common/values/padded_text.h"
#include "connectors/formats/records/digit_words.h"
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
HWY_INLINE const char* FindFirst(const char* at, const Test& test, bool is_likely_near) {
  if (is_likely_near) {
    if (const uint64_t found = FindAll<32>(at, test); HWY_LIKELY(found != 0)) return at + std::countr_zero(found);
  }
  // Two vectors at once, because guessing wrongly which of them ends a text costs more than the second.
  for (;; at += 128) {
    const uint64_t near = FindAll<64>(at, test);
    const uint64_t far = FindAll<64>(at + 64, test);
    if (HWY_UNLIKELY((near | far) == 0)) continue;
    const size_t first = std::countr_zero(near);
    return at + first + (std::countr_zero(far) & (0 - (first >> 6)));
  }
}

// Moves to `to` the cursors for which `read`(at, line) gives a new place, and leaves those for which it gives nullptr.
template <typename Read>
HWY_NOINLINE void Advance(const char* base, LineCursors& from, LineCursors& to, const Read& reader) {
  const Read read = reader;  // A local copy stays in registers, as no store can reach it.
  LineCursor* stayed = from.begin();
  LineCursor* moved = to.end();
  for (const LineCursor *next = from.begin(), *last = from.end(); next != last; ++next) {
    // As one word, so that it is not taken apart and put together again.
    const auto cursor = Load<uint64_t>(next);
    const char* at = base + static_cast<uint32_t>(cursor);
    const char* end = read(at, cursor >> 32);
    if (HWY_LIKELY(end != nullptr)) {
      Store(moved++, cursor + (end - at));
    } else {
      Store(stayed++, cursor);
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

// The scanners below store the number that starts at `at` and return its end, whatever follows it. They know only plain
// numbers, which JSON allows too, and give nullptr for any other.

// The least number of each count of digits that has no leading zero.
inline constexpr uint64_t kLeastOfDigits[] = {1, 0, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000};

// For each line, the digits of its short integer, or 0.
using DigitWords = std::array<uint64_t, LineBlock::kMaxLines>;

// It only finds the digits of a short number. Convert then takes those of many lines at once.
class IntegerScanner {
 public:
  IntegerScanner(SlotColumn& column, size_t first, DigitWords& words)
      : slots_(column, first),
        words_(words.data()),
        max_(MaxInteger(column.type().id())),
        safe_digits_(max_ < 999      ? 2
                     : max_ < 99'999 ? 4
                                     : 8) {}

  HWY_INLINE const char* operator()(const char* at, size_t line) const {
    const size_t count = CountDigits(at);
    if (HWY_UNLIKELY(count - 1 >= safe_digits_)) return ScanLongOrNegative(at, line);
    const bool has_leading_zero = (size_t{static_cast<uint8_t>(*at)} ^ '0') < size_t{count > 1};
    if (HWY_UNLIKELY(has_leading_zero)) return nullptr;
    slots_.Fill(line);
    words_[line] = WordOfDigits(at, count);
    return at + count;
  }

  void Convert(size_t lines) const {
    const uint64_t* __restrict words = words_;
    auto* __restrict values = reinterpret_cast<uint64_t*>(slots_.values);
    for (size_t line = 0; line < lines; ++line) {
      values[line] = ValueOfWord(words[line]) | (values[line] & (0 - uint64_t{words[line] == 0}));
    }
  }

 private:
  HWY_INLINE const char* ScanLongOrNegative(const char* at, size_t line) const {
    const int64_t sign = *at == '-' ? -1 : 0;
    at -= sign;
    const size_t count = CountDigits(at);
    if (count == 0 || *at == '0' || IsDigit(at[count])) return nullptr;
    const auto magnitude = static_cast<int64_t>(count <= 8 ? ValueOfDigits(at, count)
                                                           : ValueOfDigits(at, count - 8) * 100'000'000 +
                                                                 ValueOfDigits(at + count - 8, 8));
    if (magnitude > max_) return nullptr;
    *slots_.Fill(line) = (magnitude ^ sign) - sign;
    return at + count;
  }

  LineSlots<int64_t> slots_;
  uint64_t* words_;
  int64_t max_;
  size_t safe_digits_;
};

// Up to 7 digits, then perhaps a point and up to 8 more. So `digits` is exact as a double.
struct ShortNumber {
  HWY_INLINE const char* Scan(const char* at) {
    is_negative = *at == '-';
    at += is_negative ? 1 : 0;
    const uint64_t others = FindAll<32>(at, IsNotDigit{});
    const size_t whole_digits = std::countr_zero(others);
    if (HWY_UNLIKELY(whole_digits - 1 >= 7)) return nullptr;
    digits = ValueOfDigits(at, whole_digits);
    if (HWY_UNLIKELY(digits < kLeastOfDigits[whole_digits])) return nullptr;
    at += whole_digits;
    if (*at == '.') {
      scale = std::countr_zero(others >> (whole_digits + 1));
      if (HWY_UNLIKELY(scale - 1 >= 8)) return nullptr;
      digits = digits * static_cast<uint64_t>(kPowersOfTen[scale]) + ValueOfDigits(at + 1, scale);
      at += 1 + scale;
    }
    return HWY_LIKELY((*at | 0x20) != 'e') ? at : nullptr;
  }

  bool is_negative = false;
  uint64_t digits = 0;
  size_t scale = 0;
};

struct DoubleScanner {
  HWY_INLINE const char* operator()(const char* at, size_t line) const {
    ShortNumber number;
    const char* end = number.Scan(at);
    if (HWY_UNLIKELY(end == nullptr)) return nullptr;
    // One division of exact operands rounds correctly.
    const auto divisor = static_cast<int64_t>(kPowersOfTen[number.scale]) * (number.is_negative ? -1 : 1);
    *slots.Fill(line) = static_cast<double>(static_cast<int64_t>(number.digits)) / static_cast<double>(divisor);
    return end;
  }

  LineSlots<double> slots;
};

struct DecimalScanner {
  // With more, scaling up could overflow.
  static constexpr int kLargestScale = 18;

  HWY_INLINE const char* operator()(const char* at, size_t line) const {
    ShortNumber number;
    const char* end = number.Scan(at);
    if (HWY_UNLIKELY(end == nullptr || number.scale > scale)) return nullptr;
    const auto factor = static_cast<int64_t>(kPowersOfTen[scale - number.scale]) * (number.is_negative ? -1 : 1);
    const Int128 value = Int128{static_cast<int64_t>(number.digits)} * factor;
    if (HWY_UNLIKELY(!FitsDecimal(value, precision))) return nullptr;
    *slots.Fill(line) = value;
    return end;
  }

  LineSlots<Int128> slots;
  int precision;
  size_t scale;
};

// Calls `use` with the scanner of the column's numbers, if there is one.
template <typename Use>
HWY_INLINE void WithNumberScanner(SlotColumn& column, size_t first, size_t lines, const Use& use) {
  const Type& type = column.type();
  if (type.IsInteger()) {
    DigitWords words;
    std::fill_n(words.begin(), lines, 0);
    const IntegerScanner scanner(column, first, words);
    use(scanner);
    scanner.Convert(lines);
  }
  if (type.id() == TypeId::kDouble) use(DoubleScanner{{column, first}});
  if (type.id() == TypeId::kDecimal && type.scale() <= DecimalScanner::kLargestScale) {
    use(DecimalScanner{{column, first}, type.precision(), static_cast<size_t>(type.scale())});
  }
}

}  // namespace millrace::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
