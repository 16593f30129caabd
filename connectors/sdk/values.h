// SQL types, and the C++ values that stand for them.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "abi.h"

namespace millrace::sdk {

// Any exception restarts the job from its last checkpoint, except these two, which fail it: a retry would not help.
struct InvalidTable : std::runtime_error {  // The options or columns are wrong.
  using runtime_error::runtime_error;
};
struct InvalidData : std::runtime_error {  // A record is malformed.
  using runtime_error::runtime_error;
};

// clang-format off
enum class TypeId : int32_t {
  kNull, kBoolean, kTinyInt, kSmallInt, kInt, kBigInt, kFloat, kDouble, kDecimal, kChar, kVarchar, kBinary, kVarbinary,
  kDate, kTime, kTimestamp, kTimestampLtz, kIntervalMonths, kIntervalMillis, kArray, kMap, kMultiset, kRow
};
// clang-format on

enum class Change : uint8_t { kInsert, kUpdateBefore, kUpdateAfter, kDelete };

__extension__ using Int128 = __int128;

// BOOLEAN is bool; integers and intervals are int64_t; FLOAT and DOUBLE are double; text and bytes are string_view.
struct Decimal {
  Int128 unscaled = 0;
  int scale = 0;
};
struct Date {
  int64_t days = 0;  // Since 1970-01-01.
};
struct Time {
  int64_t nanos = 0;  // Of the day.
};
struct Timestamp {
  int64_t millis = 0;  // Since the epoch. A TIMESTAMP without a zone counts as if in UTC.
  int64_t nanos = 0;   // Within that millisecond.

  static Timestamp Now() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return {std::chrono::duration_cast<std::chrono::milliseconds>(now).count()};
  }
};
// Binds a column of whatever type as a string_view: the engine casts between the two.
struct AsText {};
// Binds a column of whatever type, nested ones included, to be handled through Cell and Value.
struct Any {};

// The numbers are part of the plugin interface.
enum class Kind : int32_t { kBoolean, kInteger, kFloat, kDecimal, kString, kDate, kTime, kTimestamp, kAsText, kAny };

constexpr Kind KindOf(TypeId type) {
  if (type == TypeId::kBoolean) return Kind::kBoolean;
  if (type == TypeId::kNull || type >= TypeId::kArray) return Kind::kAny;
  if (type <= TypeId::kBigInt || type >= TypeId::kIntervalMonths) return Kind::kInteger;
  if (type <= TypeId::kDouble) return Kind::kFloat;
  if (type == TypeId::kDecimal) return Kind::kDecimal;
  if (type <= TypeId::kVarbinary) return Kind::kString;
  if (type == TypeId::kDate) return Kind::kDate;
  return type == TypeId::kTime ? Kind::kTime : Kind::kTimestamp;
}

template <typename T>
constexpr Kind KindOf() {
  if (std::is_same_v<T, bool>) return Kind::kBoolean;
  if (std::is_integral_v<T>) return Kind::kInteger;
  if (std::is_floating_point_v<T>) return Kind::kFloat;
  if (std::is_same_v<T, Decimal>) return Kind::kDecimal;
  if (std::is_convertible_v<T, std::string_view>) return Kind::kString;
  if (std::is_same_v<T, Date>) return Kind::kDate;
  if (std::is_same_v<T, Time>) return Kind::kTime;
  if (std::is_same_v<T, Timestamp>) return Kind::kTimestamp;
  return std::is_same_v<T, AsText> ? Kind::kAsText : Kind::kAny;
}

inline std::string_view View(MrText text) { return {text.data, text.size}; }
inline MrText ToAbi(std::string_view text) { return {text.data(), text.size()}; }

// A column, or a part of one, as the table declares it. Valid as long as its Table.
class Field {
 public:
  explicit Field(const MrField* field) : field_(field) {}

  std::string name() const { return std::string(View(field_->name)); }
  TypeId type() const { return static_cast<TypeId>(field_->type); }
  Kind kind() const { return KindOf(type()); }
  int precision() const { return field_->precision; }  // Also a string's greatest length.
  int scale() const { return field_->scale; }
  bool nullable() const { return field_->nullable != 0; }
  // A ROW's fields. An ARRAY has one, its element; so has a MAP or MULTISET, a ROW of key and value.
  size_t size() const { return field_->field_count; }
  Field operator[](size_t index) const { return Field(field_->fields + index); }

 private:
  const MrField* field_;
};

// A handle on one column, from Table::Bind.
template <typename T>
class Column {
 public:
  using Value = std::conditional_t<std::is_same_v<T, AsText>, std::string_view, T>;

  explicit Column(MrBinding binding) : binding_(binding) {}
  // Whether the table has the column, and whether this query uses it. Setting an unused column does nothing.
  bool declared() const { return binding_.field != nullptr; }
  bool used() const { return binding_.used != 0; }
  // Only if declared.
  Field field() const { return Field(binding_.field); }
  int slot() const { return binding_.slot; }

 private:
  MrBinding binding_;
};

}  // namespace millrace::sdk
