#include "common/types/type.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace {
namespace {

std::string Quoted(const std::string& name) {
  std::string result = "`";
  for (const char c : name) result.append(c == '`' ? 2 : 1, c);
  return result + '`';
}

std::string RowName(const Schema& fields) {
  std::string result = "ROW<";
  for (const Field& field : fields) {
    result += fmt::format("{}{} {}", &field == fields.data() ? "" : ", ", Quoted(field.name), field.type.ToString());
  }
  return result + '>';
}

std::string NullableName(const Type& type) {
  const int precision = type.precision();
  switch (type.id()) {
    case TypeId::kNull:
      return "NULL";
    case TypeId::kBoolean:
      return "BOOLEAN";
    case TypeId::kTinyInt:
      return "TINYINT";
    case TypeId::kSmallInt:
      return "SMALLINT";
    case TypeId::kInt:
      return "INT";
    case TypeId::kBigInt:
      return "BIGINT";
    case TypeId::kFloat:
      return "FLOAT";
    case TypeId::kDouble:
      return "DOUBLE";
    case TypeId::kDecimal:
      return fmt::format("DECIMAL({}, {})", precision, type.scale());
    case TypeId::kChar:
      return fmt::format("CHAR({})", precision);
    case TypeId::kVarchar:
      return precision == Type::kMaxLength ? "STRING" : fmt::format("VARCHAR({})", precision);
    case TypeId::kBinary:
      return fmt::format("BINARY({})", precision);
    case TypeId::kVarbinary:
      return precision == Type::kMaxLength ? "BYTES" : fmt::format("VARBINARY({})", precision);
    case TypeId::kDate:
      return "DATE";
    case TypeId::kTime:
      return fmt::format("TIME({})", precision);
    case TypeId::kTimestamp:
      return fmt::format("TIMESTAMP({})", precision);
    case TypeId::kTimestampLtz:
      return fmt::format("TIMESTAMP_LTZ({})", precision);
    case TypeId::kIntervalMonths:
      return "INTERVAL MONTH";
    case TypeId::kIntervalMillis:
      return "INTERVAL SECOND(3)";
    case TypeId::kArray:
      return fmt::format("ARRAY<{}>", type.element().ToString());
    case TypeId::kMap:
      return fmt::format("MAP<{}, {}>", type.key().ToString(), type.value().ToString());
    case TypeId::kMultiset:
      return fmt::format("MULTISET<{}>", type.key().ToString());
    case TypeId::kRow:
      return RowName(type.fields());
  }
  return "UNKNOWN";
}

Schema EntriesOf(const Type& key, const Type& value) {
  return {{"element", Type::Row({{"key", key}, {"value", value}}).NotNull()}};
}

}  // namespace

Type::Type(TypeId id, Schema fields) : id_(id), fields_(std::make_shared<const Schema>(std::move(fields))) {}

Type Type::Array(const Type& element) { return {TypeId::kArray, Schema{{"element", element}}}; }
Type Type::Map(const Type& key, const Type& value) { return {TypeId::kMap, EntriesOf(key, value)}; }
Type Type::Multiset(const Type& element) { return {TypeId::kMultiset, EntriesOf(element, Int().NotNull())}; }
Type Type::Row(Schema fields) { return {TypeId::kRow, std::move(fields)}; }

Layout Type::layout() const {
  if (id_ <= TypeId::kBoolean) return Layout::kByte;
  if (IsFloating()) return Layout::kDouble;
  if (id_ == TypeId::kDecimal || IsTimestamp()) return Layout::kInt128;
  if (IsText() || IsBinary()) return Layout::kString;
  if (id_ == TypeId::kRow) return Layout::kStruct;
  return IsNested() ? Layout::kList : Layout::kInt64;
}

const Schema& Type::fields() const {
  static const Schema kNone;
  return fields_ ? *fields_ : kNone;
}

const Type& Type::element() const { return fields().at(0).type; }
const Type& Type::key() const { return element().fields().at(0).type; }
const Type& Type::value() const { return element().fields().at(1).type; }

Type Type::WithNullable(bool nullable) const {
  Type result = *this;
  result.nullable_ = nullable;
  return result;
}

std::string Type::ToString() const { return NullableName(*this) + (nullable_ ? "" : " NOT NULL"); }

bool Type::operator==(const Type& other) const {
  return id_ == other.id_ && nullable_ == other.nullable_ && precision_ == other.precision_ && scale_ == other.scale_ &&
         (fields_ == other.fields_ || fields() == other.fields());
}

bool Type::SameValuesAs(const Type& other) const {
  return id_ == other.id_ && precision_ == other.precision_ && scale_ == other.scale_ &&
         std::ranges::equal(fields(), other.fields(),
                            [](const Field& a, const Field& b) { return a.type.SameValuesAs(b.type); });
}

std::vector<Type> TypesOf(const Schema& schema) {
  std::vector<Type> types;
  types.reserve(schema.size());
  for (const Field& field : schema) types.push_back(field.type);
  return types;
}

std::vector<std::string> NamesOf(const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.size());
  for (const Field& field : schema) names.push_back(field.name);
  return names;
}

int FindField(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema, name, &Field::name);
  return found == schema.end() ? -1 : static_cast<int>(found - schema.begin());
}

}  // namespace millrace
