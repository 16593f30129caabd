#include "common/values/value_text.h"

#include <algorithm>

#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

char* FormatFixedWidth(const Type& type, const Column& column, size_t row, TimeZone& zone, char* out) {
  switch (type.id()) {
    case TypeId::kFloat:
      return FormatFloat(column.values<double>()[row], out);
    case TypeId::kDouble:
      return FormatDouble(column.values<double>()[row], out);
    case TypeId::kDecimal:
      return FormatDecimal(column.values<Int128>()[row], type.scale(), out);
    case TypeId::kDate:
      return FormatDate(column.values<int64_t>()[row], out);
    case TypeId::kTime:
      return FormatTime(column.values<int64_t>()[row], type.precision(), out);
    case TypeId::kTimestamp:
      return FormatTimestamp(column.values<Int128>()[row], type.precision(), out);
    case TypeId::kTimestampLtz:
      return FormatTimestamp(zone.TimestampToLocal(column.values<Int128>()[row]), type.precision(), out);
    case TypeId::kIntervalMonths:
      return FormatIntervalMonths(column.values<int64_t>()[row], out);
    case TypeId::kIntervalMillis:
      return FormatIntervalMillis(column.values<int64_t>()[row], out);
    default:
      return FormatInteger(column.values<int64_t>()[row], out);
  }
}

}  // namespace

void ValuePrinter::Append(const Type& type, const Column& column, size_t row, std::string& out) {
  if (column.IsNull(row)) {
    out += "NULL";
  } else if (type.IsText()) {
    out += column.text(row);
  } else if (type.IsBinary()) {
    AppendBytes(column.text(row), out);
  } else if (type.IsNested()) {
    AppendNested(type, column, row, out);
  } else if (type.id() == TypeId::kBoolean) {
    out += column.values<uint8_t>()[row] != 0 ? "TRUE" : "FALSE";
  } else {
    char text[std::max(kMaxNumberText, kMaxTemporalText)];
    out.append(text, FormatFixedWidth(type, column, row, zone_, text) - text);
  }
}

std::string ValuePrinter::Print(const Type& type, const Column& column, size_t row) {
  std::string text;
  Append(type, column, row, text);
  return text;
}

void ValuePrinter::AppendBytes(std::string_view bytes, std::string& out) const {
  if (bytes_ == Bytes::kAsHex) {
    out += "x'";
    AppendHex(bytes, out);
    out += '\'';
  } else if (IsValidUtf8(bytes)) {
    out += bytes;
  } else {
    out += RepairUtf8(bytes);
  }
}

void ValuePrinter::AppendNested(const Type& type, const Column& column, size_t row, std::string& out) {
  if (type.id() == TypeId::kRow) {
    out += '(';
    for (size_t i = 0; i < type.fields().size(); ++i) {
      if (i > 0) out += ", ";
      Append(type.fields()[i].type, column.child(i), row, out);
    }
    out += ')';
    return;
  }
  const bool is_array = type.id() == TypeId::kArray;
  const ListRef list = column.values<ListRef>()[row];
  const Column& elements = column.child(0);
  out += is_array ? '[' : '{';
  for (size_t i = list.offset; i < list.offset + list.size; ++i) {
    if (i > list.offset) out += ", ";
    if (is_array) {
      Append(type.element(), elements, i, out);
    } else {
      Append(type.key(), elements.child(0), i, out);
      out += '=';
      Append(type.value(), elements.child(1), i, out);
    }
  }
  out += is_array ? ']' : '}';
}

void AppendHex(std::string_view bytes, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  size_t at = out.size();
  out.resize(at + 2 * bytes.size());
  for (const unsigned char byte : bytes) {
    out[at++] = kDigits[byte >> 4];
    out[at++] = kDigits[byte & 15];
  }
}

}  // namespace millrace
