#include "connectors/databases/copy_binary.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/values/calendar.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "connectors/databases/copy_text.h"

namespace millrace::databases {
namespace {

// clang-format off
enum TypeOid : uint32_t {
  kBool = 16, kInt8 = 20, kInt2 = 21, kInt4 = 23, kText = 25, kJson = 114, kFloat4 = 700, kFloat8 = 701, kChar = 1042,
  kVarchar = 1043, kDate = 1082, kTimestamp = 1114, kTimestampTz = 1184, kNumeric = 1700, kJsonb = 3802
};
// clang-format on

constexpr int64_t kEpochDays = 10'957;  // 2000-01-01.

// Each of these writes where there is room, and gives the end, or null if it cannot.
template <typename T>
char* Put(T number, char* out) {
  const uint64_t swapped = __builtin_bswap64(static_cast<uint64_t>(number) << (64 - 8 * sizeof(T)));
  std::memcpy(out, &swapped, sizeof(T));
  return out + sizeof(T);
}

template <typename T>
char* PutInteger(Text text, char* out) {
  int64_t number = 0;
  return ParseInteger(text, number) && static_cast<T>(number) == number ? Put(static_cast<T>(number), out) : nullptr;
}

// Digits in base 10,000, around the point.
char* PutNumeric(Text text, char* out) {
  constexpr int kLongest = 100;
  constexpr uint16_t kNegative = 0x4000;
  const bool is_negative = Consume(text, '-');
  const int size = static_cast<int>(text.size());
  if (text.empty() || text.size() > kLongest || !IsDigit(text[0])) return nullptr;
  const auto point = static_cast<int>(std::ranges::find(text, '.') - text.begin());
  const int scale = std::max(size - point - 1, 0);
  const int groups_before = (point + 3) / 4;
  const int groups = groups_before + (scale + 3) / 4;
  out = Put<int16_t>(
      scale, Put<uint16_t>(is_negative ? kNegative : 0, Put<int16_t>(groups_before - 1, Put<int16_t>(groups, out))));
  for (int group = 0, at = point - 4 * groups_before; group < groups; ++group) {
    if (at == point) ++at;
    int value = 0;
    for (const int end = at + 4; at < end; ++at) {
      const char digit = at >= 0 && at < size ? text[at] : '0';
      if (!IsDigit(digit)) return nullptr;
      value = value * 10 + (digit - '0');
    }
    out = Put<int16_t>(value, out);
  }
  return out;
}

bool HasPlainYear(Text text) {
  return text.size() > 4 && text[4] == '-' && !text.starts_with("0000") && IsDigit(text[0]);
}

char* PutTimestamp(Text text, char* out) {
  ParsedTimestamp time{};
  if (!HasPlainYear(text) || !ParseTimestamp(text, time) || time.offset_millis ||
      NanosOfMilli(time.wall_clock) % 1000 != 0)
    return nullptr;
  return Put<int64_t>(
      (MillisOf(time.wall_clock) - kEpochDays * kMillisPerDay) * 1000 + NanosOfMilli(time.wall_clock) / 1000, out);
}

char* PutValue(uint32_t type, Text text, char* out) {
  double real = 0;
  int64_t days = 0;
  switch (type) {
    case kBool:
      return text == "0" || text == "1" ? Put<uint8_t>(text == "1", out) : nullptr;
    case kInt2:
      return PutInteger<int16_t>(text, out);
    case kInt4:
      return PutInteger<int32_t>(text, out);
    case kInt8:
      return PutInteger<int64_t>(text, out);
    case kFloat4:
      if (!ParseFloat(text, real) || (text != "0.0" && !std::isnormal(real))) return nullptr;
      return Put(std::bit_cast<uint32_t>(static_cast<float>(real)), out);
    case kFloat8:
      return ParseDouble(text, real) ? Put(std::bit_cast<uint64_t>(real), out) : nullptr;
    case kNumeric:
      return PutNumeric(text, out);
    case kDate:
      return HasPlainYear(text) && ParseDate(text, days) ? Put<int32_t>(days - kEpochDays, out) : nullptr;
    case kTimestamp:
    case kTimestampTz:
      return PutTimestamp(text, out);
    case kJsonb:
      return UnescapeFromCopy(text, Put<uint8_t>(1, out));  // Its version.
    case kText:
    case kJson:
    case kChar:
    case kVarchar:
      return UnescapeFromCopy(text, out);
    default:
      return nullptr;
  }
}

char* PutRow(Text line, std::span<const uint32_t> types, char* out) {
  out = Put<int16_t>(types.size(), out);
  for (size_t i = 0; i < types.size(); ++i) {
    const size_t tab = line.find('\t');
    if ((tab == Text::npos) != (i + 1 == types.size())) return nullptr;
    const Text value = line.substr(0, tab);
    line.remove_prefix(tab + 1);
    char* const begin = out + sizeof(int32_t);
    char* const end = value == kCopyNull ? begin : PutValue(types[i], value, begin);
    if (end == nullptr) return nullptr;
    Put<int32_t>(value == kCopyNull ? -1 : end - begin, out);
    out = end;
  }
  return out;
}

}  // namespace

bool MoveToBinary(std::string_view& copy_text, std::span<const uint32_t> types, size_t enough, std::string& binary) {
  constexpr size_t kMostGrowth = 16;  // Of a value.
  size_t size = binary.size();
  bool fits = true;
  while (!copy_text.empty() && size < enough) {
    const Text line = copy_text.substr(0, copy_text.find('\n'));
    const size_t room = size + line.size() + kMostGrowth * (types.size() + 1);
    if (binary.size() < room) binary.resize(std::max(room, enough));
    const char* end = PutRow(line, types, binary.data() + size);
    fits = end != nullptr;
    if (!fits) break;
    size = end - binary.data();
    copy_text.remove_prefix(line.size() + 1);
  }
  binary.resize(size);
  return fits;
}

}  // namespace millrace::databases
