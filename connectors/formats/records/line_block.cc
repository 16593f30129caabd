#include "connectors/formats/records/line_block.h"

#include <simdjson.h>

#include "common/values/simd_targets.h"
#include "connectors/formats/format.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "connectors/formats/records/line_block.cc"
#include <hwy/foreach_target.h>

#include "connectors/formats/records/scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::formats::HWY_NAMESPACE {

// For each 64 bytes of a stretch of text, a bit for each line break.
using Breaks = std::array<uint64_t, 64>;

// Bit i says whether breaks[i] has any.
HWY_INLINE uint64_t FindFilled(const Breaks& breaks) {
  const hn::CappedTag<uint64_t, 8> tag;
  uint64_t empty = 0;
  HWY_UNROLL(8)
  for (size_t i = 0; i < breaks.size(); i += hn::Lanes(tag)) {
    uint64_t bits = 0;
    hn::StoreMaskBits(tag, hn::Eq(hn::LoadU(tag, &breaks[i]), hn::Zero(tag)), reinterpret_cast<uint8_t*>(&bits));
    empty |= bits << i;
  }
  return ~empty;
}

// Returns whether all that it saw was ASCII. Bytes without a line break cost only their comparison.
bool FindLines(std::string_view text, LineBlock& block) {
  const hn::CappedTag<uint8_t, 64> tag;
  auto all_bits = hn::Zero(tag);
  uint32_t* next = block.starts.data() + 1;
  const uint32_t* enough = next + LineBlock::kUsualLines;
  const size_t size = HWY_MIN(text.size(), kMaxRecordBytes);
  Breaks breaks{};
  for (size_t stretch = 0; stretch < size && next < enough; stretch += 64 * breaks.size()) {
    const size_t count = HWY_MIN(breaks.size(), (size - stretch + 63) / 64);
    HWY_UNROLL(8)
    for (size_t part = 0; part < count; ++part) {
      const char* at = text.data() + stretch + 64 * part;
      for (size_t i = 0; i < 64; i += hn::Lanes(tag)) {
        all_bits = hn::Or(all_bits, hn::LoadU(tag, reinterpret_cast<const uint8_t*>(at) + i));
      }
      breaks[part] = FindAll<64>(at, IsByte{'\n'});
    }
    uint64_t filled = FindFilled(breaks) & (~uint64_t{0} >> (64 - count));
    for (; filled != 0 && next < enough; filled &= filled - 1) {
      const int part = std::countr_zero(filled);
      const auto first = static_cast<uint32_t>(stretch) + 64 * part + 1;
      uint64_t ends = breaks[part];
      const int lines = std::popcount(ends);
      // Two are stored whether or not they exist, which spares an unpredictable branch.
      for (int i = 0; i < 2; ++i, ends &= ends - 1) next[i] = first + std::countr_zero(ends);
      for (int i = 2; HWY_UNLIKELY(i < lines); ++i, ends &= ends - 1) next[i] = first + std::countr_zero(ends);
      next += lines;
    }
  }
  while (next[-1] > size) --next;  // Those in the padding.
  block.size = next - block.starts.data() - 1;
  return hn::AllFalse(tag, hn::TestBit(all_bits, hn::Set(tag, 0x80)));
}

}  // namespace millrace::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::formats {

HWY_EXPORT(FindLines);

void LineBlock::Split(std::string_view text) {
  base = text.data();
  starts[0] = 0;
  const bool is_ascii = HWY_DYNAMIC_DISPATCH(FindLines)(text, *this);
  is_utf8 = is_ascii || simdjson::validate_utf8(base, starts[size]);
}

}  // namespace millrace::formats
#endif
