#include "connectors/mysql_cdc/binary_values.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <cmath>

#include "common/values/digits.h"
#include "common/values/temporal.h"

namespace millrace::mysql_cdc {
namespace {

using databases::TakeBigEndian;
using databases::TakeLittleEndian;
using enum ColumnType;

constexpr unsigned kMostDigits = 6;

void AppendDigits(uint64_t value, unsigned width, std::string& text) {
  text.resize(text.size() + width);
  WriteDigits(value, static_cast<int>(width), text.data() + text.size() - width);
}

void AppendDay(uint64_t year, uint64_t month, uint64_t day, std::string& text) {
  AppendDigits(year, 4, text);
  AppendDigits(month, 2, text += '-');
  AppendDigits(day, 2, text += '-');
}

// From 10 bits of hours, and 6 each of minutes and seconds.
void AppendClock(uint64_t bits, std::string& text) {
  const uint64_t hours = bits >> 12 & 1023;
  AppendDigits(hours, hours > 99 ? 3 : 2, text);
  AppendDigits(bits >> 6 & 63, 2, text += ':');
  AppendDigits(bits & 63, 2, text += ':');
}

// From 17 bits of year * 13 + month, 5 of day, and 17 of clock.
void AppendDayAndClock(uint64_t bits, bool with_clock, std::string& text) {
  const uint64_t months = bits >> 22 & 0x1FFFF;
  AppendDay(months / 13, months % 13, bits >> 17 & 31, text);
  if (with_clock) AppendClock(bits & 0x1FFFF, text += ' ');
}

void AppendFraction(uint64_t fraction, unsigned digits, std::string& text) {
  if (digits > 0) AppendDigits(digits % 2 == 0 ? fraction : fraction / 10, digits, text += '.');
}

// A retraction must match the row that the snapshot gave, so this prints just as the server does.
class JsonPrinter {
 public:
  // Offsets may overlap, so that a few bytes would stand for any amount of text.
  JsonPrinter(size_t size, std::string& text) : text_(text), most_text_(text.size() + 16 * size + 64) {}

  void Value(uint8_t type, std::string_view data, int depth) {
    constexpr int kDeepest = 150;
    if (depth > kDeepest || text_.size() > most_text_) Malformed();
    ByteCursor bytes(data);
    switch (type) {
      case 0:
      case 1:
      case 2:
      case 3:
        return Container(data, type < 2, type % 2 == 0 ? 2 : 4, depth);
      case 4: {
        const auto literal = bytes.Fixed<uint8_t>();
        text_ += literal == 0 ? "null" : (literal == 1 ? "true" : "false");
        return;
      }
      case 5:
        return Integer<int16_t>(bytes);
      case 6:
        return Integer<uint16_t>(bytes);
      case 7:
        return Integer<int32_t>(bytes);
      case 8:
        return Integer<uint32_t>(bytes);
      case 9:
        return Integer<int64_t>(bytes);
      case 10:
        return Integer<uint64_t>(bytes);
      case 11:
        return Double(bytes.Fixed<double>());
      case 12:
        return String(bytes.Take(bytes.Varint()));
      case 15: {
        const auto column_type = static_cast<ColumnType>(bytes.Fixed<uint8_t>());
        return Opaque(column_type, bytes.Take(bytes.Varint()));
      }
      default:
        Malformed();
    }
  }

 private:
  [[noreturn]] static void Malformed() { Fail(Fault::kData, "a JSON value in the binary log is malformed"); }
  static std::string_view From(std::string_view data, uint64_t offset) {
    if (offset > data.size()) Malformed();
    return data.substr(offset);
  }
  template <typename T>
  void Integer(ByteCursor& bytes) {
    text_ += std::to_string(bytes.Fixed<T>());
  }

  void Container(std::string_view data, bool is_object, size_t width, int depth) {
    ByteCursor entries(data);
    const uint64_t count = TakeLittleEndian(entries, width);
    entries.Take(width);
    ByteCursor keys(entries.Take(is_object ? count * (width + 2) : 0));
    text_ += is_object ? '{' : '[';
    for (uint64_t i = 0; i < count; ++i) {
      if (i > 0) text_ += ", ";
      if (is_object) {
        ByteCursor key(From(data, TakeLittleEndian(keys, width)));
        String(key.Take(TakeLittleEndian(keys, 2)));
        text_ += ": ";
      }
      const auto type = entries.Fixed<uint8_t>();
      const bool is_inline = type >= 4 && type <= (width == 2 ? 6 : 8);
      Value(type, is_inline ? entries.Take(width) : From(data, TakeLittleEndian(entries, width)), depth + 1);
    }
    text_ += is_object ? '}' : ']';
  }

  void String(std::string_view value) {
    constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
    text_ += '"';
    for (const char letter : value) {
      if (static_cast<uint8_t>(letter) >= ' ' && letter != '"' && letter != '\\') {
        text_ += letter;
      } else if (const size_t special = kSpecial.find(letter); special != std::string_view::npos) {
        text_.append({'\\', "\"\\bfnrt"[special]});
      } else {
        text_ += fmt::format("\\u{:04x}", int{letter});
      }
    }
    text_ += '"';
  }

  void Double(double value) {
    constexpr int kMostPlainDigits = 15;
    if (!std::isfinite(value)) Malformed();
    if (std::signbit(value)) text_ += '-';
    if (value == 0) {
      text_ += "0.0";
      return;
    }
    const SignificantDigits found = DigitsOfDouble(std::abs(value));
    const std::string_view digits(found.digits, found.count);
    const int point = found.point;
    if (point <= -kMostPlainDigits || (point > kMostPlainDigits && point >= found.count)) {
      text_ += fmt::format("{}{}{}e{}", digits[0], found.count > 1 ? "." : "", digits.substr(1), point - 1);
    } else if (point <= 0) {
      text_.append("0.").append(-point, '0').append(digits);
    } else if (point >= found.count) {
      text_.append(digits).append(point - found.count, '0').append(".0");
    } else {
      text_.append(digits.substr(0, point)).append(".").append(digits.substr(point));
    }
  }

  void Opaque(ColumnType type, std::string_view data) {
    constexpr size_t kBytesInLine = 57;
    ByteCursor bytes(data);
    if (type == kDecimal) {
      const auto precision = bytes.Fixed<uint8_t>();
      return AppendDecimal(bytes, precision, bytes.Fixed<uint8_t>(), text_);
    }
    text_ += '"';
    if (type == kDate || type == kOldTime || type == kOldDatetime || type == kOldTimestamp) {
      auto bits = bytes.Fixed<uint64_t>();
      if (static_cast<int64_t>(bits) < 0) {
        text_ += '-';
        bits = 0 - bits;
      }
      type == kOldTime ? AppendClock(bits >> 24, text_) : AppendDayAndClock(bits >> 24, type != kDate, text_);
      AppendFraction(bits & 0xFFFFFF, type == kDate ? 0 : kMostDigits, text_);
    } else {
      text_ += fmt::format("base64:type{}:", static_cast<int>(type));
      for (size_t at = 0; at < data.size(); at += kBytesInLine) {
        text_ += at > 0 ? "\n" : "";
        text_ += absl::Base64Escape({data.data() + at, std::min(kBytesInLine, data.size() - at)});
      }
    }
    text_ += '"';
  }

  std::string& text_;
  const size_t most_text_;
};

}  // namespace

uint64_t TakePacked(ByteCursor& bytes) {
  const auto first = bytes.Fixed<uint8_t>();
  return first < 252 ? first : TakeLittleEndian(bytes, first == 252 ? 2 : (first == 253 ? 3 : 8));
}

// Groups of nine digits, with the shorter ones outermost. The top bit is flipped, and a negative number is inverted.
void AppendDecimal(ByteCursor& bytes, unsigned precision, unsigned scale, std::string& text) {
  constexpr unsigned kGroup = 9;
  constexpr size_t kBytesFor[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  if (scale > precision || precision == 0 || bytes.empty())
    Fail(Fault::kData, "a DECIMAL in the binary log is malformed");
  const bool is_negative = (*bytes.at() & 0x80) == 0;
  bool is_first = true;
  const auto append_group = [&](unsigned digits) {
    const size_t bits = 8 * kBytesFor[digits];
    if (bits == 0) return;
    uint64_t group = TakeBigEndian(bytes, bits / 8);
    if (std::exchange(is_first, false)) group ^= uint64_t{1} << (bits - 1);
    AppendDigits(is_negative ? ~group & ((uint64_t{1} << bits) - 1) : group, digits, text);
  };
  if (is_negative) text += '-';
  const size_t begin = text.size();
  text += '0';
  append_group((precision - scale) % kGroup);
  for (unsigned i = 0; i < (precision - scale) / kGroup; ++i) append_group(kGroup);
  text.erase(begin, std::min(text.find_first_not_of('0', begin), text.size() - 1) - begin);
  if (scale > 0) text += '.';
  for (unsigned i = 0; i < scale / kGroup; ++i) append_group(kGroup);
  append_group(scale % kGroup);
}

void AppendDate(ByteCursor& bytes, std::string& text) {
  const uint64_t bits = TakeLittleEndian(bytes, 3);
  AppendDay(bits >> 9, bits >> 5 & 15, bits & 31, text);
}

void AppendTemporal(ByteCursor& bytes, ColumnType type, unsigned digits, std::string& text) {
  if (digits > kMostDigits) Fail(Fault::kData, "a time in the binary log has {} digits of fraction", digits);
  const size_t fraction_bytes = (digits + 1) / 2;
  if (type == kTime) {
    const size_t shift = 8 * fraction_bytes;
    const int64_t time = static_cast<int64_t>(TakeBigEndian(bytes, 3 + fraction_bytes)) - (int64_t{0x800000} << shift);
    if (time < 0) text += '-';
    AppendClock(std::abs(time) >> shift, text);
    return AppendFraction(std::abs(time) & ((int64_t{1} << shift) - 1), digits, text);
  }
  const uint64_t whole = TakeBigEndian(bytes, type == kDatetime ? 5 : 4);
  const uint64_t fraction = TakeBigEndian(bytes, fraction_bytes);
  if (type == kDatetime || (whole == 0 && fraction == 0)) {
    AppendDayAndClock(whole, true, text);
  } else {
    char buffer[kMaxTemporalText];
    text.append(buffer, FormatTimestamp(MakeTimestamp(static_cast<int64_t>(whole) * 1000), 0, buffer));
  }
  AppendFraction(fraction, digits, text);
}

void AppendJson(std::string_view bytes, std::string& text) {
  if (bytes.empty()) {
    text += "null";
    return;
  }
  JsonPrinter(bytes.size(), text).Value(bytes[0], bytes.substr(1), 0);
}

}  // namespace millrace::mysql_cdc
