#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace millrace {

// A bit for each of the `size` bytes, at most 64, that equals `wanted`.
inline uint64_t MatchingBytes(const char* bytes, size_t size, char wanted) {
  uint64_t mask = 0;
#ifdef __SSE2__
  if (size >= 16) {
    // Blocks overlap rather than branch on the size.
#pragma GCC unroll 4
    for (size_t block = 0; block < 64; block += 16) {
      const size_t at = std::min(block, size - 16);
      const __m128i loaded = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + at));
      mask |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(loaded, _mm_set1_epi8(wanted)))) << at;
    }
    return mask;
  }
#endif
  for (size_t i = 0; i < size; ++i) mask |= uint64_t{bytes[i] == wanted} << i;
  return mask;
}

// Finds the places of a needle, which is not empty, from left to right and without overlap.
class Occurrences {
 public:
  static constexpr size_t kNone = std::string_view::npos;

  Occurrences(std::string_view text, std::string_view needle, size_t from = 0)
      : text_(text),
        needle_(needle),
        starts_(text.size() < needle.size() ? 0 : text.size() - needle.size() + 1),
        from_(from),
        next_block_(from) {}

  [[gnu::always_inline]] size_t Next() {
    if (needle_.size() > kLongestShortNeedle) [[unlikely]] {
      return NextLong();
    }
    while (true) {
      while (candidates_ == 0) {
        if (next_block_ >= starts_) return kNone;
        ScanBlock();
      }
      const size_t at = next_block_ - 64 + __builtin_ctzll(candidates_);
      candidates_ &= candidates_ - 1;
      if (needle_.size() == 1) return at;
      if (at >= from_ && std::memcmp(text_.data() + at, needle_.data(), needle_.size()) == 0) {
        from_ = at + needle_.size();
        return at;
      }
    }
  }

 private:
  static constexpr size_t kLongestShortNeedle = 64;

  // A candidate has the needle's first and last bytes.
  [[gnu::always_inline]] void ScanBlock() {
    const size_t size = std::min<size_t>(64, starts_ - next_block_);
    const char* block = text_.data() + next_block_;
    candidates_ = MatchingBytes(block, size, needle_.front());
    if (needle_.size() > 1) candidates_ &= MatchingBytes(block + needle_.size() - 1, size, needle_.back());
    next_block_ += 64;
  }

  // memmem takes linear time, whatever the needle.
  size_t NextLong() {
    if (from_ >= starts_) return kNone;
    const void* found = memmem(text_.data() + from_, text_.size() - from_, needle_.data(), needle_.size());
    if (found == nullptr) return kNone;
    from_ = static_cast<const char*>(found) - text_.data() + needle_.size();
    return from_ - needle_.size();
  }

  std::string_view text_;
  std::string_view needle_;
  size_t starts_;
  size_t from_;
  size_t next_block_;
  uint64_t candidates_ = 0;
};

// As text.find(needle, from), for a needle that is not empty.
size_t FindText(std::string_view text, std::string_view needle, size_t from = 0);

}  // namespace millrace
