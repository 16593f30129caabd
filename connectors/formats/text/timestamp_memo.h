#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/types/values.h"
#include "common/values/calendar.h"

namespace millrace::formats {

// Neighbouring timestamps mostly differ in their seconds alone. This remembers one timestamp's text, and reads any
// other that has the same bytes apart from the digits of its seconds and fraction.
class TimestampMemo {
 public:
  // `value` is what `text` means, at the column's `precision`. It is remembered if it looks like the usual one.
  void Offer(std::string_view text, Int128 value, int precision) {
    const int64_t minute = MillisOf(value) - MillisOf(value) % kMillisPerMinute;
    const bool is_better = minute != minute_millis_ || text.size() > size_;
    if (minute == offered_minute_millis_ && is_better) Remember(text, minute, precision);
    offered_minute_millis_ = minute;
  }

  // The size of the texts that Read takes.
  size_t size() const { return size_; }

  // Reads 32 bytes, and looks at size() of them.
  bool Read(const char* text, Int128& value) const {
    const uint64_t seconds = (Load<uint64_t>(text + 16) ^ pattern_[2]) & used_[0];  // ":ss.ffff"
    const uint64_t rest = (Load<uint64_t>(text + 24) ^ pattern_[3]) & used_[1];
    const uint64_t faults = (Load<uint64_t>(text) ^ pattern_[0]) | (Load<uint64_t>(text + 8) ^ pattern_[1]) |
                            ((seconds | (seconds + headroom_[0]) | rest | (rest + headroom_[1])) & kHighBits);
    if (faults != 0) return false;
    const uint64_t digits = seconds & kept_[0];
    const uint64_t pairs = digits * 10 + (digits >> 8);
    const uint64_t millis = Byte(pairs, 1) * 1000 + Byte(pairs, 4) * 10 + Byte(digits, 6);
    uint64_t nanos = 0;
    if (kept_[0] >> 56 != 0) {
      const uint64_t fine = (rest & kept_[1]) << 8 | digits >> 56;
      const uint64_t fine_pairs = fine * 10 + (fine >> 8);
      nanos = Byte(fine_pairs, 0) * 10'000 + Byte(fine_pairs, 2) * 100 + Byte(fine_pairs, 4);
    }
    value = MakeTimestamp(minute_millis_ + static_cast<int64_t>(millis), static_cast<int64_t>(nanos));
    return true;
  }

 private:
  static constexpr uint64_t kHighBits = 0x8080808080808080;
  static constexpr uint64_t Byte(uint64_t word, int index) { return word >> (8 * index) & 0xFF; }

  void Remember(std::string_view text, int64_t minute_millis, int precision);

  size_t size_ = 0;
  int64_t offered_minute_millis_ = 0;
  int64_t minute_millis_ = 0;
  // The text, with '0' for each digit that may vary.
  std::array<uint64_t, 4> pattern_{};
  // For the last two words: the bytes of the text; what takes a byte's largest difference to 0x7F; the digits that
  // count.
  std::array<uint64_t, 2> used_{};
  std::array<uint64_t, 2> headroom_{kHighBits, kHighBits};
  std::array<uint64_t, 2> kept_{};
};

}  // namespace millrace::formats
