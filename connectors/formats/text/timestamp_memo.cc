#include "connectors/formats/text/timestamp_memo.h"

#include <algorithm>

#include "common/values/digits.h"

namespace millrace::formats {
namespace {

// Ones in the first `count` bytes of the word that starts at byte `first`.
uint64_t BytesBelow(size_t count, size_t first) {
  if (count <= first) return 0;
  return count >= first + 8 ? ~uint64_t{0} : (uint64_t{1} << (8 * (count - first))) - 1;
}

}  // namespace

void TimestampMemo::Remember(std::string_view text, int64_t minute_millis, int precision) {
  constexpr size_t kPoint = sizeof("2024-02-29 12:34:56") - 1;
  // Before 1973 some zones had offsets with seconds.
  constexpr int64_t kEarliest = int64_t{3} * 366 * kMillisPerDay;
  if (text.size() < kPoint || text.size() > sizeof(pattern_) || text[13] != ':' || text[16] != ':' ||
      !IsDigit(text[18]) || minute_millis < kEarliest) {
    return;
  }
  size_t digits_end = kPoint;
  if (text.size() > kPoint && text[kPoint] == '.') {
    for (++digits_end; digits_end < text.size() && IsDigit(text[digits_end]);) ++digits_end;
  }
  size_ = text.size();
  minute_millis_ = minute_millis;
  std::copy(text.begin(), text.end(), reinterpret_cast<char*>(pattern_.data()));
  constexpr uint64_t kEachByte = 0x0101010101010101;
  constexpr uint64_t kMayVary[] = {0xFFFFFFFF00FFFF00, ~uint64_t{0}};
  for (size_t word = 0; word < 2; ++word) {
    const size_t first = 16 + 8 * word;
    const uint64_t digits = kMayVary[word] & BytesBelow(digits_end, first);
    pattern_[2 + word] = (pattern_[2 + word] & ~digits) | (kEachByte * '0' & digits);
    used_[word] = BytesBelow(size_, first);
    headroom_[word] = kEachByte * 0x7F - (kEachByte * 9 & digits);
    kept_[word] = digits & BytesBelow(kPoint + 1 + precision, first);
  }
  headroom_[0] += (9 - 5) << 8;  // The tens of seconds end at 5.
}

}  // namespace millrace::formats
