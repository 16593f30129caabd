#pragma once

#include <string_view>

#include "common/base/error.h"
#include "common/types/values.h"
#include "connectors/formats/records/output.h"

// The pieces that Avro and Protobuf share.
namespace millrace::formats {

// Takes values off the front of some bytes. Throws Error(kData) if they end too soon.
class ByteCursor {
 public:
  explicit ByteCursor(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool empty() const { return at_ == end_; }
  const char* at() const { return at_; }
  size_t left() const { return end_ - at_; }
  // Whether the error was that the bytes ended, so that more might help.
  bool ran_out() const { return ran_out_; }

  std::string_view Take(uint64_t size) {
    if (size > left()) [[unlikely]] {
      RunOut();
    }
    at_ += size;
    return {at_ - size, size};
  }
  template <typename T>
  T Fixed() {
    return Load<T>(Take(sizeof(T)).data());
  }
  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Fixed<uint8_t>();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    Fail(Fault::kData, "a number is longer than 10 bytes");
  }
  int64_t Zigzag() { return FromZigzag(Varint()); }

  static int64_t FromZigzag(uint64_t bits) { return static_cast<int64_t>(bits >> 1 ^ (0 - (bits & 1))); }

 private:
  [[noreturn, gnu::noinline]] void RunOut() {
    ran_out_ = true;
    Fail(Fault::kData, "the bytes end inside a value");
  }

  const char* at_;
  const char* end_;
  bool ran_out_ = false;
};

inline constexpr size_t kMaxVarintBytes = 10;

inline char* FormatVarint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out = static_cast<char>(value);
  return out + 1;
}
inline void AppendVarint(uint64_t value, Output& out) { out.Commit(FormatVarint(value, out.Room(kMaxVarintBytes))); }
inline void AppendZigzag(int64_t value, Output& out) {
  AppendVarint(static_cast<uint64_t>(value) << 1 ^ value >> 63, out);
}
template <typename T>
void AppendFixed(T value, Output& out) {
  out.Append(std::string_view(reinterpret_cast<const char*>(&value), sizeof(T)));
}

}  // namespace millrace::formats
