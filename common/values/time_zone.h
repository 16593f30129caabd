#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/types/values.h"

namespace millrace {

// Converts between instants and a zone's wall clock, both in epoch milliseconds. It remembers the range over which the
// last offset holds, so a row costs two comparisons. For one thread; a copy is cheap and independent.
class TimeZone {
 public:
  // UTC.
  TimeZone() = default;
  // "Asia/Shanghai", "UTC", "Z", "+08:00", "GMT+8" or "UTC-03:30".
  static std::optional<TimeZone> Find(std::string_view name);
  // Throws Error(kUser) where Find finds none.
  static TimeZone Named(std::string_view name);

  // Whether the offset is the same at all times.
  bool is_fixed() const { return rules_ == nullptr; }

  int64_t OffsetAt(int64_t instant) {
    if (instant < from_ || instant > until_) [[unlikely]] {
      LookUp(instant);
    }
    return offset_;
  }
  int64_t ToLocal(int64_t instant) { return Plus(instant, OffsetAt(instant)); }
  // As in Java, a time that occurs twice is the earlier, and one in a gap moves on by the gap's length.
  int64_t ToInstant(int64_t local) {
    return local >= local_from_ && local <= local_until_ ? Plus(local, -offset_) : LookUpLocal(local);
  }
  // The later of a time that occurs twice, and the end of the gap for one that never does.
  int64_t ToLatestInstant(int64_t local);

  Int128 TimestampToLocal(Int128 instant) { return MakeTimestamp(ToLocal(MillisOf(instant)), NanosOfMilli(instant)); }
  Int128 TimestampToInstant(Int128 local) { return MakeTimestamp(ToInstant(MillisOf(local)), NanosOfMilli(local)); }

  // Such as "CET".
  std::string AbbreviationAt(int64_t instant) const;

 private:
  struct Rules;

  static int64_t Plus(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
  void LookUp(int64_t instant);
  int64_t LookUpLocal(int64_t local);

  std::shared_ptr<const Rules> rules_;
  int64_t offset_ = 0;
  // Inclusive ranges of instants, and of unambiguous wall-clock times, that have this offset.
  int64_t from_ = INT64_MIN;
  int64_t until_ = INT64_MAX;
  int64_t local_from_ = INT64_MIN;
  int64_t local_until_ = INT64_MAX;
};

}  // namespace millrace
