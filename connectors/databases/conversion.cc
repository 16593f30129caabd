#include "connectors/databases/conversion.h"

#include <absl/strings/escaping.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "connectors/databases/array_text.h"

namespace millrace::databases {
namespace {

using sdk::Kind;
using enum Family;

bool IsOneOf(Family family, std::initializer_list<Family> families) { return std::ranges::count(families, family) > 0; }
bool IsBinary(sdk::Field field) {
  return field.type() == sdk::TypeId::kBinary || field.type() == sdk::TypeId::kVarbinary;
}

bool Fits(sdk::Field field, Family family, const DbColumn& column, bool writes) {
  if (family == kDynamic) return field.kind() != Kind::kAny;
  const bool holds_times = family == kText && (writes || column.is_loose);
  switch (field.kind()) {
    case Kind::kBoolean:
      return IsOneOf(family, {kBoolean, kInteger, kBits});
    case Kind::kInteger:
      return IsOneOf(family, {kInteger, kBits}) || (writes && IsOneOf(family, {kDecimal, kFloat, kText}));
    case Kind::kFloat:
      return IsOneOf(family, {kFloat, kDecimal}) || (!writes && family == kInteger);
    case Kind::kDecimal:
      return IsOneOf(family, {kDecimal, kInteger}) || (IsOneOf(family, {kFloat, kText}) && (writes || column.is_loose));
    case Kind::kString:
      return IsBinary(field) == IsOneOf(family, {kBytes, kHexBytes, kBits}) &&
             !IsOneOf(family, {kBoolean, kInteger, kFloat});
    case Kind::kDate:
      return family == kDate || holds_times;
    case Kind::kTime:
      return family == kTime || holds_times;
    case Kind::kTimestamp:
      return IsOneOf(family, {kTimestamp, kInstant}) || holds_times;
    default:
      if (field.type() != sdk::TypeId::kArray) return false;
      if (family == kSet) return !writes && Fits(field[0], kText, {}, false);
      return family == kArray &&
             Fits(field[0], field[0].type() == sdk::TypeId::kArray ? kArray : column.element, column, writes);
  }
}

std::string_view SuitableType(const DbColumn& column) {
  constexpr std::string_view kTypes[] = {"BOOLEAN",
                                         "an integer type",
                                         "FLOAT or DOUBLE",
                                         "DECIMAL",
                                         "STRING",
                                         "BYTES",
                                         "BYTES",
                                         "BYTES or BOOLEAN",
                                         "DATE",
                                         "TIME",
                                         "TIMESTAMP",
                                         "TIMESTAMP_LTZ",
                                         "a fitting ARRAY",
                                         "STRING",
                                         "STRING",
                                         "a type that is not nested"};
  return kTypes[static_cast<size_t>(column.family)];
}

Family SentAs(sdk::Field field) {
  if (field.kind() == Kind::kBoolean || field.kind() == Kind::kInteger) return kInteger;
  if (field.kind() == Kind::kFloat) return kFloat;
  if (field.kind() == Kind::kDecimal) return kDecimal;
  return IsBinary(field) ? kBytes : kText;
}

bool ReadInteger(Text text, Family family, int64_t& number) {
  if (family != kBits) return ParseInteger(text, number);
  uint64_t bits = 0;
  for (const char byte : text) bits = bits << 8 | static_cast<uint8_t>(byte);
  number = static_cast<int64_t>(bits);
  return number >= 0;
}

// MySQL's stand-in for a missing date.
bool IsZeroDate(Text text) { return text.starts_with("0000-00-00"); }

template <typename T>
bool SetIf(bool is_valid, const sdk::Cell& cell, const T& value) {
  if (is_valid) cell.Set(value);
  return is_valid;
}

void AppendScalar(const sdk::Value& value, Family family, TimeZone& zone, std::string& text) {
  char buffer[std::max(kMaxNumberText, kMaxTemporalText)];
  char* end = buffer;
  const sdk::Field field = value.field();
  switch (field.kind()) {
    case Kind::kBoolean:
      *end++ = value.As<bool>() ? '1' : '0';
      break;
    case Kind::kInteger:
      end = FormatInteger(value.As<int64_t>(), buffer);
      break;
    case Kind::kFloat:
      end = (field.type() == sdk::TypeId::kFloat ? FormatFloat : FormatDouble)(value.As<double>(), buffer);
      break;
    case Kind::kDecimal:
      end = FormatDecimal(value.As<sdk::Decimal>().unscaled, field.scale(), buffer);
      break;
    case Kind::kDate:
      end = FormatDate(value.As<sdk::Date>().days, buffer);
      break;
    case Kind::kTime:
      end = FormatTime(value.As<sdk::Time>().nanos, kShortestFraction, buffer);
      break;
    case Kind::kTimestamp: {
      const auto [millis, nanos] = value.As<sdk::Timestamp>();
      const bool is_instant = field.type() == sdk::TypeId::kTimestampLtz;
      const int64_t shifted = is_instant == (family == kInstant) ? millis
                              : is_instant                       ? zone.ToLocal(millis)
                                                                 : zone.ToInstant(millis);
      end = FormatTimestamp(MakeTimestamp(shifted, nanos), kShortestFraction, buffer);
      break;
    }
    default: {
      const auto bytes = value.As<std::string_view>();
      if (family == kHexBytes) {
        text.append("\\x").append(absl::BytesToHexString({bytes.data(), bytes.size()}));
      } else {
        text += bytes;
      }
      return;
    }
  }
  text.append(buffer, end - buffer);
}

}  // namespace

std::vector<BoundColumn> BindColumns(sdk::Table& table) {
  const std::vector<std::string> keys = table.lookup_keys();
  std::vector<BoundColumn> used;
  for (size_t i = 0; i < table.columns().size(); ++i) {
    const std::string name = table.columns()[i].name();
    if (std::ranges::count(keys, name) > 0) continue;
    if (const BoundColumn column = table.Bind<sdk::Any>(name); column.used()) used.push_back(column);
  }
  return used;
}

DbColumn MatchColumn(const BoundColumn& column, const DbTable& table, Direction direction) {
  const sdk::Field field = column.field();
  DbColumn match = table[field.name()];
  if (!Fits(field, match.family, match, direction == Direction::kWrite)) {
    Fail(Fault::kUser, "column '{}' has the wrong type: in the database's table {} it is {}, so declare it as {}",
         field.name(), table.title(), match.type, SuitableType(match));
  }
  match.sent_as = SentAs(field);
  return match;
}

std::vector<DbColumn> MatchColumns(std::span<const BoundColumn> columns, const DbTable& table, Direction direction) {
  std::vector<DbColumn> matches;
  for (const BoundColumn& column : columns) matches.push_back(MatchColumn(column, table, direction));
  return matches;
}

TimeZone ZoneOf(const sdk::Table& table, const std::string& name) {
  const std::string chosen = name.empty() ? table.subtask().time_zone : name;
  return chosen.empty() ? TimeZone() : TimeZone::Named(chosen);
}

RowReader::RowReader(std::span<const BoundColumn> columns, const DbTable& layout, TimeZone zone)
    : title_(layout.title()), zone_(std::move(zone)) {
  for (const BoundColumn& column : columns) {
    const DbColumn match = MatchColumn(column, layout, Direction::kRead);
    steps_.push_back({column, layout.IndexOf(match.name), match.family, match.element});
  }
}

size_t RowReader::Read(std::span<const Text> values, const sdk::Row& row) {
  size_t bytes = 0;
  for (const Step& step : steps_) {
    Text text = values[step.index];
    if (IsNull(text)) continue;
    bytes += text.size();
    const sdk::Field field = step.column.field();
    const sdk::Cell cell = row[step.column];
    if (field.type() != sdk::TypeId::kArray) {
      if (ReadScalar(text, step.family, field, cell)) continue;
    } else if (step.family == kSet) {
      cell.SetEmpty();
      if (text.empty()) continue;
      for (const std::string& member : Split(text, ',')) cell.Append().Set(std::string_view(member));
      continue;
    } else {
      if (text.starts_with('[')) text.remove_prefix(text.find('=') + 1);  // Its bounds.
      if (ReadArray(text, step.element, field, cell)) continue;
    }
    Fail(Fault::kData, "column '{}' of {} holds '{}', which its declared type cannot", field.name(), title_,
         Excerpt(values[step.index]));
  }
  return bytes;
}

bool RowReader::ReadScalar(Text text, Family family, sdk::Field field, const sdk::Cell& cell) {
  int64_t whole = 0;
  switch (field.kind()) {
    case Kind::kBoolean:
      if (family == kBoolean) return SetIf(true, cell, text == "t");
      return ReadInteger(text, family, whole) && SetIf(true, cell, whole != 0);
    case Kind::kInteger:
      return SetIf(ReadInteger(text, family, whole), cell, whole);
    case Kind::kFloat: {
      double real = 0;
      return SetIf((field.type() == sdk::TypeId::kFloat ? ParseFloat : ParseDouble)(text, real), cell, real);
    }
    case Kind::kDecimal: {
      sdk::Decimal number{0, field.scale()};
      return SetIf(ParseDecimal(text, {field.precision(), field.scale()}, number.unscaled) == DecimalParse::kOk, cell,
                   number);
    }
    case Kind::kDate:
      return IsZeroDate(text) || (ParseDate(text, whole) && SetIf(true, cell, sdk::Date{whole}));
    case Kind::kTime:
      return ParseTime(text, whole) && SetIf(true, cell, sdk::Time{whole});
    case Kind::kTimestamp:
      return IsZeroDate(text) || ReadTimestamp(text, family, field, cell);
    default:
      if (family != kHexBytes) return SetIf(true, cell, text);
      if (!text.starts_with("\\x") || text.size() % 2 != 0) return false;
      bytes_ = absl::HexStringToBytes({text.data() + 2, text.size() - 2});
      return SetIf(true, cell, std::string_view(bytes_));
  }
}

bool RowReader::ReadTimestamp(Text text, Family family, sdk::Field field, const sdk::Cell& cell) {
  ParsedTimestamp parsed{};
  if (!ParseTimestamp(text, parsed)) return false;
  const bool is_instant = family == kInstant || parsed.offset_millis.has_value();
  Int128 time = parsed.InUtc();
  if (is_instant != (field.type() == sdk::TypeId::kTimestampLtz))
    time = is_instant ? zone_.TimestampToLocal(time) : zone_.TimestampToInstant(time);
  return SetIf(true, cell, sdk::Timestamp{MillisOf(time), NanosOfMilli(time)});
}

bool RowReader::ReadArray(Text& text, Family element, sdk::Field field, const sdk::Cell& cell) {
  if (!Consume(text, '{')) return false;
  cell.SetEmpty();
  if (Consume(text, '}')) return true;
  do {
    const sdk::Cell item = cell.Append();
    if (field[0].type() == sdk::TypeId::kArray) {
      if (!ReadArray(text, element, field[0], item)) return false;
      continue;
    }
    if (text.starts_with('{')) return false;
    const Text value = ConsumeArrayElement(text, unescaped_);
    if (!IsNull(value) && !ReadScalar(value, element, field[0], item)) return false;
  } while (Consume(text, ','));
  return Consume(text, '}');
}

void AppendValue(const sdk::Value& value, const DbColumn& column, TimeZone& zone, std::string& text) {
  if (value.field().type() != sdk::TypeId::kArray) return AppendScalar(value, column.family, zone, text);
  std::string element;
  text += '{';
  for (size_t i = 0; i < value.size(); ++i) {
    if (i > 0) text += ',';
    if (value[i].is_null()) {
      AppendArrayElement({}, text);
    } else if (value[i].field().type() == sdk::TypeId::kArray) {
      AppendValue(value[i], column, zone, text);
    } else {
      element.clear();
      AppendScalar(value[i], column.element, zone, element);
      AppendArrayElement(element, text);
    }
  }
  text += '}';
}

}  // namespace millrace::databases
