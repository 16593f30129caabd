// Tests on blocks of bytes, compiled once for each instruction set. Include it after hwy/foreach_target.h.
#if defined(MILLRACE_FIND_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_FIND_BYTES_INL_H
#undef MILLRACE_FIND_BYTES_INL_H
#else
#define MILLRACE_FIND_BYTES_INL_H
#endif

#include <hwy/highway.h>

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Bit i says whether `test` holds for at[i].
template <size_t kBytes, typename Test>
HWY_INLINE uint64_t FindAll(const char* at, const Test& test) {
  const hn::CappedTag<uint8_t, kBytes> tag;
  uint64_t found = 0;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kBytes; i += hn::Lanes(tag)) {
    uint64_t bits = 0;
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(at) + i);
    hn::StoreMaskBits(tag, test(tag, bytes, i), reinterpret_cast<uint8_t*>(&bits));
    found |= bits << i;
  }
  return found;
}

// A quote, a backslash or a control character.
struct EndsPlainJsonText {
  template <typename Tag, typename Vector>
  HWY_INLINE auto operator()(Tag tag, Vector bytes, size_t /*offset*/) const {
    // Flipping this bit puts the quote right after the control characters.
    return hn::Or(hn::Lt(hn::Xor(bytes, hn::Set(tag, 2)), hn::Set(tag, 0x21)), hn::Eq(bytes, hn::Set(tag, '\\')));
  }
};

struct IsNotDigit {
  template <typename Tag, typename Vector>
  HWY_INLINE auto operator()(Tag tag, Vector bytes, size_t /*offset*/) const {
    return hn::Gt(hn::Sub(bytes, hn::Set(tag, '0')), hn::Set(tag, 9));
  }
};

// How many digits start at `at`, up to 16.
HWY_INLINE size_t CountDigits(const char* at) { return std::countr_zero(FindAll<16>(at, IsNotDigit{}) | 1 << 16); }

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
