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

// Returns whether all that it saw was ASCII.
bool FindLines(std::string_view text, LineBlock& block) {
  const hn::CappedTag<uint8_t, 64> tag;
  auto all_bits = hn::Zero(tag);
  uint32_t* next = block.starts.data() + 1;
  const uint32_t* enough = next + LineBlock::kUsualLines;
  const auto size = static_cast<uint32_t>(HWY_MIN(text.size(), kMaxRecordBytes));
  for (uint32_t offset = 0; offset < size && next < enough; offset += 64) {
    const char* at = text.data() + offset;
    for (size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      all_bits = hn::Or(all_bits, hn::LoadU(tag, reinterpret_cast<const uint8_t*>(at) + i));
    }
    uint64_t ends = FindAll<64>(at, IsByte{'\n'});
    const int count = std::popcount(ends);
    // Two are stored whether or not they exist, which spares an unpredictable branch.
    for (int i = 0; i < 2; ++i, ends &= ends - 1) next[i] = offset + 1 + std::countr_zero(ends);
    for (int i = 2; HWY_UNLIKELY(i < count); ++i, ends &= ends - 1) next[i] = offset + 1 + std::countr_zero(ends);
    next += count;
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
