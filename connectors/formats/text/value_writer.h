#pragma once

#include <array>
#include <string>
#include <string_view>

#include "common/columns/column.h"
#include "common/values/numbers.h"

namespace millrace::formats {

// Writes the values of one column that is neither text, bytes nor nested, as Flink's JSON and CSV do.
class ValueWriter {
 public:
  static constexpr size_t kMaxText = 64;

  enum class Decimals : uint8_t {
    kShortest,   // Without trailing zeros, so 2500.00 is 2.5E+3.
    kPlain,      // 2500.
    kFullScale,  // 2500.00.
  };
  struct Style {
    Decimals decimals = Decimals::kShortest;
    char time_separator = ' ';
  };

  ValueWriter(const Type& type, Style style) : id_(type.id()), scale_(type.scale()), style_(style) {}

  // Whether the text is a word of its own in JSON, and not a string.
  bool is_bare() const {
    return id_ <= TypeId::kDecimal || id_ == TypeId::kIntervalMonths || id_ == TypeId::kIntervalMillis;
  }

  // Writes a value that is not NULL, touching at most kMaxText bytes, and returns its end.
  char* Write(const Column& column, size_t row, char* out) {
    if (id_ >= TypeId::kTinyInt && id_ <= TypeId::kBigInt) return FormatInteger(column.values<int64_t>()[row], out);
    return WriteOther(column, row, out);
  }

 private:
  static constexpr size_t kMinuteText = sizeof("2024-02-29 12:34:") - 1;

  char* WriteOther(const Column& column, size_t row, char* out);
  char* WriteDecimal(Int128 value, char* out) const;
  char* WriteTimestamp(Int128 value, char* out);

  TypeId id_;
  int scale_;
  Style style_;
  // The last timestamp's minute, which is usually the next one's.
  int64_t minute_millis_ = INT64_MIN;
  std::array<char, kMinuteText> minute_text_{};
};

// The result lies in `scratch`.
std::string_view ToBase64(std::string_view bytes, std::string& scratch);

// Sixteen bytes, for the tests that AnyByte takes.
using ByteVector = uint8_t __attribute__((vector_size(16)));

// Whether `test`, which compares a ByteVector, holds for any byte of `text`.
template <typename Test>
bool AnyByte(std::string_view text, const Test& test) {
  using Words = uint64_t __attribute__((vector_size(16)));
  const char* data = text.data();
  const size_t size = text.size();
  Words last{};
  if (size >= 16) {
    last = Load<Words>(data + size - 16);
  } else if (size >= 8) {
    last = Words{Load<uint64_t>(data), Load<uint64_t>(data + size - 8)};
  } else if (size >= 4) {
    last += uint64_t{Load<uint32_t>(data)} << 32 | Load<uint32_t>(data + size - 4);
  } else if (size > 0) {
    const auto byte = [&](size_t i) { return uint64_t{static_cast<uint8_t>(data[i])}; };
    last += (byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16 | byte(0) << 24) * 0x1'0000'0001;
  } else {
    return false;
  }
  auto found = test(reinterpret_cast<ByteVector>(last));
  for (size_t i = 0; i + 16 < size; i += 16) found |= test(Load<ByteVector>(data + i));
  const auto words = reinterpret_cast<Words>(found);
  return (words[0] | words[1]) != 0;
}

}  // namespace millrace::formats
