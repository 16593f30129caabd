#include "connectors/formats/text/value_writer.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "common/values/decimal.h"
#include "common/values/digits.h"
#include "common/values/temporal.h"

namespace millrace::formats {

char* ValueWriter::WriteOther(const Column& column, size_t row, char* out) {
  switch (id_) {
    case TypeId::kBoolean: {
      const bool value = column.values<uint8_t>()[row] != 0;
      std::memcpy(out, value ? "true" : "false", 5);
      return out + (value ? 4 : 5);
    }
    case TypeId::kFloat:
      return FormatFloat(column.values<double>()[row], out);
    case TypeId::kDouble:
      return FormatDouble(column.values<double>()[row], out);
    case TypeId::kDecimal:
      return WriteDecimal(column.values<Int128>()[row], out);
    case TypeId::kDate:
      return FormatDate(column.values<int64_t>()[row], out);
    case TypeId::kTime:
      return FormatTime(column.values<int64_t>()[row], kShortestFraction, out);
    case TypeId::kTimestamp:
      return WriteTimestamp(column.values<Int128>()[row], out);
    case TypeId::kTimestampLtz:
      out = WriteTimestamp(column.values<Int128>()[row], out);
      *out = 'Z';
      return out + 1;
    default:
      return FormatInteger(column.values<int64_t>()[row], out);
  }
}

char* ValueWriter::WriteDecimal(Int128 value, char* out) const {
  char* end = FormatDecimal(value, scale_, out);
  if (style_.decimals == Decimals::kFullScale) return end;
  if (scale_ > 0) {
    while (end[-1] == '0') --end;
    if (end[-1] == '.') --end;
  }
  if (style_.decimals == Decimals::kPlain || value == 0) return end;

  // Java uses an exponent for a whole number that ends in 0, and for one below a millionth.
  char* first = out + (value < 0 ? 1 : 0);
  const std::string_view plain(first, end - first);
  int exponent = 0;
  if (plain.back() == '0') {
    exponent = static_cast<int>(plain.size()) - 1;
    while (end[-1] == '0') --end;
  } else if (plain.starts_with("0.000000")) {
    const size_t zeros = plain.find_first_not_of("0.");
    exponent = 1 - static_cast<int>(zeros);
    end = std::copy(first + zeros, end, first);
  } else {
    return end;
  }
  if (end - first > 1) {
    std::copy_backward(first + 1, end, end + 1);
    first[1] = '.';
    ++end;
  }
  *end++ = 'E';
  if (exponent > 0) *end++ = '+';
  return FormatInteger(exponent, end);
}

char* ValueWriter::WriteTimestamp(Int128 value, char* out) {
  const uint64_t millis = static_cast<uint64_t>(MillisOf(value)) - minute_millis_;
  if (millis >= kMillisPerMinute || NanosOfMilli(value) != 0) {
    char* end = FormatTimestamp(value, kShortestFraction, out, style_.time_separator);
    if (out[4] == '-' && out[kMinuteText - 1] == ':') {
      minute_millis_ = MillisOf(value) - FloorMod(MillisOf(value), kMillisPerMinute);
      std::memcpy(minute_text_.data(), out, kMinuteText);
    }
    return end;
  }
  std::memcpy(out, minute_text_.data(), kMinuteText);
  const auto fraction = static_cast<uint32_t>(millis % 1000);
  out = WriteTwoDigits(static_cast<uint32_t>(millis / 1000), out + kMinuteText);
  out[0] = '.';
  out[1] = static_cast<char>('0' + fraction / 100);
  WriteTwoDigits(fraction % 100, out + 2);
  return out + 2 * int{fraction != 0} + int{fraction % 100 != 0} + int{fraction % 10 != 0};
}

std::string_view ToBase64(std::string_view bytes, std::string& scratch) {
  absl::Base64Escape(absl::string_view(bytes.data(), bytes.size()), &scratch);
  return scratch;
}

}  // namespace millrace::formats
