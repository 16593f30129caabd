#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

// The numbers are a stored format. The comments give each type's value in a column.
enum class TypeId : uint8_t {
  kNull = 0,     // The type of a bare NULL. uint8_t, always NULL.
  kBoolean = 1,  // uint8_t, 0 or 1.
  kTinyInt = 2,  // int64_t within the type's range, as for the next three.
  kSmallInt = 3,
  kInt = 4,
  kBigInt = 5,
  kFloat = 6,    // double that a float holds exactly.
  kDouble = 7,   // double.
  kDecimal = 8,  // Int128, unscaled.
  kChar = 9,     // StringRef of valid UTF-8, as for the next.
  kVarchar = 10,
  kBinary = 11,  // StringRef, as for the next.
  kVarbinary = 12,
  kDate = 13,            // int64_t days since the epoch.
  kTime = 14,            // int64_t nanoseconds of the day.
  kTimestamp = 15,       // Int128, see MakeTimestamp. Wall-clock time, as if in UTC.
  kTimestampLtz = 16,    // Int128, see MakeTimestamp. An instant.
  kIntervalMonths = 17,  // int64_t months.
  kIntervalMillis = 18,  // int64_t milliseconds.
  kArray = 19,           // ListRef into the column of elements.
  kMap = 20,             // ListRef into a ROW<key, value> column.
  kMultiset = 21,        // As a map from element to INT.
  kRow = 22,             // One child column for each field.
};

// How values sit in memory. Many types share few layouts, so that kernels, codecs and state are written few times.
enum class Layout : uint8_t { kByte, kInt64, kDouble, kInt128, kString, kList, kStruct };

struct Field;
using Schema = std::vector<Field>;

// A SQL type: an immutable value that is cheap to copy. Factories give nullable types.
class Type {
 public:
  static constexpr int kMaxLength = 2147483647;
  static constexpr int kMaxDecimalPrecision = 38;

  Type() = default;
  // For types without children. `precision` is also a string's length.
  explicit Type(TypeId id, int precision = 0, int scale = 0) : id_(id), precision_(precision), scale_(scale) {}

  static Type Boolean() { return Type(TypeId::kBoolean); }
  static Type Int() { return Type(TypeId::kInt); }
  static Type BigInt() { return Type(TypeId::kBigInt); }
  static Type Double() { return Type(TypeId::kDouble); }
  static Type Decimal(int precision, int scale) { return Type(TypeId::kDecimal, precision, scale); }
  static Type String() { return Type(TypeId::kVarchar, kMaxLength); }
  static Type Bytes() { return Type(TypeId::kVarbinary, kMaxLength); }
  static Type Date() { return Type(TypeId::kDate); }
  static Type Timestamp(int precision) { return Type(TypeId::kTimestamp, precision); }
  static Type TimestampLtz(int precision) { return Type(TypeId::kTimestampLtz, precision); }
  static Type Array(const Type& element);
  static Type Map(const Type& key, const Type& value);
  static Type Multiset(const Type& element);
  static Type Row(Schema fields);

  TypeId id() const { return id_; }
  Layout layout() const;
  bool nullable() const { return nullable_; }
  int precision() const { return precision_; }
  int length() const { return precision_; }
  int scale() const { return scale_; }

  // The types of a column's children: a ROW's fields, or the one element of a list. Empty for other types.
  const Schema& fields() const;
  // An ARRAY's element; for a MAP or MULTISET, its entry ROW<key, value>.
  const Type& element() const;
  const Type& key() const;
  const Type& value() const;

  Type WithNullable(bool nullable) const;
  Type NotNull() const { return WithNullable(false); }

  bool IsInteger() const { return id_ >= TypeId::kTinyInt && id_ <= TypeId::kBigInt; }
  bool IsFloating() const { return id_ == TypeId::kFloat || id_ == TypeId::kDouble; }
  bool IsNumeric() const { return id_ >= TypeId::kTinyInt && id_ <= TypeId::kDecimal; }
  bool IsText() const { return id_ == TypeId::kChar || id_ == TypeId::kVarchar; }
  bool IsBinary() const { return id_ == TypeId::kBinary || id_ == TypeId::kVarbinary; }
  bool IsTimestamp() const { return id_ == TypeId::kTimestamp || id_ == TypeId::kTimestampLtz; }
  bool IsInterval() const { return id_ == TypeId::kIntervalMonths || id_ == TypeId::kIntervalMillis; }
  bool IsNested() const { return id_ >= TypeId::kArray; }

  // As Flink prints it: "DECIMAL(10, 2) NOT NULL", "ROW<`a` STRING>".
  std::string ToString() const;

  bool operator==(const Type& other) const;
  // Equal apart from nullability and field names, at every depth.
  bool SameValuesAs(const Type& other) const;

 private:
  Type(TypeId id, Schema fields);

  TypeId id_ = TypeId::kNull;
  bool nullable_ = true;
  int precision_ = 0;
  int scale_ = 0;
  std::shared_ptr<const Schema> fields_;
};

struct Field {
  std::string name;
  Type type;
  bool operator==(const Field&) const = default;
};

std::vector<Type> TypesOf(const Schema& schema);
std::vector<std::string> NamesOf(const Schema& schema);
// The position of the field with exactly this name, or -1.
int FindField(const Schema& schema, std::string_view name);

}  // namespace millrace
