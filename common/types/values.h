#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

// The C++ values that columns hold.
namespace millrace {

using Int128 = __int128;
using UInt128 = unsigned __int128;

// A timestamp has its epoch milliseconds in the high half and the nanoseconds within that millisecond in the low half.
// So it compares as an integer, and gives event time without a division. At a precision of 3 or less the low half is 0.
constexpr Int128 MakeTimestamp(int64_t millis, int64_t nanos_of_milli = 0) {
  return static_cast<Int128>(static_cast<UInt128>(millis) << 64 | static_cast<uint64_t>(nanos_of_milli));
}
constexpr int64_t MillisOf(Int128 timestamp) { return static_cast<int64_t>(timestamp >> 64); }
constexpr int64_t NanosOfMilli(Int128 timestamp) { return static_cast<int64_t>(timestamp); }

// Reads and writes a value at any alignment.
template <typename T>
T Load(const void* at) {
  T value;
  std::memcpy(&value, at, sizeof(T));
  return value;
}
template <typename T>
void Store(void* at, T value) {
  std::memcpy(at, &value, sizeof(T));
}

// A string in 16 bytes. Up to 12 bytes sit inline, padded with zeros; a longer one keeps its first 4 bytes and points
// at the whole, which its column keeps alive. All zeros is the empty string.
class alignas(8) StringRef {
 public:
  static constexpr size_t kInlineSize = 12;

  StringRef() = default;
  StringRef(const char* data, size_t size) {
    uint64_t head = size;
    uint64_t tail = 0;
    if (size > kInlineSize) {
      head |= uint64_t{Load<uint32_t>(data)} << 32;
      tail = reinterpret_cast<uint64_t>(data);
    } else if (size >= 8) {
      head |= uint64_t{Load<uint32_t>(data)} << 32;
      tail = Load<uint64_t>(data + size - 8) >> (8 * (kInlineSize - size));
    } else if (size >= 4) {
      head |= uint64_t{Load<uint32_t>(data)} << 32;
      tail = uint64_t{Load<uint32_t>(data + size - 4)} >> (8 * (8 - size));
    } else {
      for (size_t i = 0; i < size; ++i) head |= uint64_t{static_cast<uint8_t>(data[i])} << (32 + 8 * i);
    }
    Store(bytes_, head);
    Store(bytes_ + 8, tail);
  }
  explicit StringRef(std::string_view text) : StringRef(text.data(), text.size()) {}

  size_t size() const { return Load<uint32_t>(bytes_); }
  bool is_inline() const { return size() <= kInlineSize; }
  // An inline string's bytes are inside this object, so take them from the column's element and not from a copy.
  const char* data() const& { return is_inline() ? bytes_ + 4 : Load<const char*>(bytes_ + 8); }
  std::string_view view() const& { return {data(), size()}; }
  const char* data() const&& = delete;
  std::string_view view() const&& = delete;

  // The size with the first 4 bytes; and the other inline bytes, or the pointer.
  uint64_t head() const { return Load<uint64_t>(bytes_); }
  uint64_t tail() const { return Load<uint64_t>(bytes_ + 8); }

  bool operator==(const StringRef& other) const {
    return head() == other.head() &&
           (tail() == other.tail() || (!is_inline() && std::memcmp(data(), other.data(), size()) == 0));
  }
  auto operator<=>(const StringRef& other) const { return view() <=> other.view(); }

 private:
  char bytes_[16];
};

// An array's or map's elements: a range of the list column's child. Ranges may overlap, and come in any order.
struct ListRef {
  uint32_t offset;
  uint32_t size;
};

}  // namespace millrace
