// Writing rows into the engine's columns, and reading them from there. Handles are valid during the call that got them.
#pragma once

#include <cstring>
#include <type_traits>

#include "values.h"

namespace millrace::sdk {
namespace internal {

inline constexpr size_t kInlineString = 12;

template <typename T>
T Load(const MrColumn& column, size_t index, size_t width = sizeof(T), size_t offset = 0) {
  T value;
  std::memcpy(&value, column.values + index * width + offset, sizeof(T));
  return value;
}
template <typename T>
void Store(MrColumn& column, size_t index, T value, size_t width = sizeof(T), size_t offset = 0) {
  std::memcpy(column.values + index * width + offset, &value, sizeof(T));
}

inline char* CopyText(MrRows& rows, std::string_view text) {
  if (text.size() > static_cast<size_t>(rows.text_end - rows.text_next)) rows.add_text(&rows, text.size());
  char* copy = rows.text_next;
  text.copy(copy, text.size());
  rows.text_next += text.size();
  return copy;
}

inline void StoreString(MrRows& rows, MrColumn& column, size_t index, std::string_view text) {
  if (text.size() > INT32_MAX) throw InvalidData("a string is longer than 2 GiB");
  char* slot = column.values + index * 16;
  std::memset(slot, 0, 16);
  Store(column, index, static_cast<uint32_t>(text.size()), 16);
  if (text.size() <= kInlineString) {
    text.copy(slot + 4, text.size());
  } else {
    std::memcpy(slot + 4, text.data(), 4);
    Store(column, index, CopyText(rows, text), 16, 8);
  }
}

// Rounds half away from zero.
inline Int128 Rescale(Decimal value, int scale) {
  for (; value.scale < scale; ++value.scale) {
    if (__builtin_mul_overflow(value.unscaled, 10, &value.unscaled)) throw InvalidData("a DECIMAL is out of range");
  }
  for (; value.scale > scale + 1; --value.scale) value.unscaled /= 10;
  return value.scale == scale ? value.unscaled : value.unscaled / 10 + value.unscaled % 10 / 5;
}

template <typename T>
void Put(MrRows& rows, MrColumn& column, size_t index, const T& value) {
  constexpr Kind kKind = KindOf<T>();
  static_assert(kKind < Kind::kAsText, "this C++ type stands for no SQL type");
  if constexpr (kKind == Kind::kBoolean) Store<uint8_t>(column, index, value);
  if constexpr (kKind == Kind::kInteger) Store(column, index, static_cast<int64_t>(value));
  if constexpr (kKind == Kind::kFloat) Store(column, index, static_cast<double>(value));
  if constexpr (kKind == Kind::kDecimal) Store(column, index, Rescale(value, column.field->scale));
  if constexpr (kKind == Kind::kString) StoreString(rows, column, index, value);
  if constexpr (kKind == Kind::kDate || kKind == Kind::kTime) Store(column, index, value);
  if constexpr (kKind == Kind::kTimestamp) {
    Store(column, index, value.nanos, 16);
    Store(column, index, value.millis, 16, 8);
  }
  column.nulls[index] = 0;
}

template <typename T>
T Take(const MrColumn& column, size_t index) {
  constexpr Kind kKind = KindOf<T>();
  static_assert(kKind < Kind::kAsText, "this C++ type stands for no SQL type");
  if constexpr (kKind == Kind::kBoolean) return Load<uint8_t>(column, index) != 0;
  if constexpr (kKind == Kind::kInteger) return static_cast<T>(Load<int64_t>(column, index));
  if constexpr (kKind == Kind::kFloat) return static_cast<T>(Load<double>(column, index));
  if constexpr (kKind == Kind::kDecimal) return {Load<Int128>(column, index), column.field->scale};
  if constexpr (kKind == Kind::kDate || kKind == Kind::kTime) return {Load<int64_t>(column, index)};
  if constexpr (kKind == Kind::kTimestamp)
    return {Load<int64_t>(column, index, 16, 8), Load<int64_t>(column, index, 16)};
  if constexpr (kKind == Kind::kString) {
    const auto size = Load<uint32_t>(column, index, 16);
    return T(size <= kInlineString ? column.values + index * 16 + 4 : Load<const char*>(column, index, 16, 8), size);
  }
}

inline void Require(bool fits, const MrColumn& column) {
  if (!fits)
    throw InvalidTable("the connector handles '" + Field(column.field).name() + "' as another type than it has");
}
inline void PutMessage(MrRows& rows, int slot, size_t index, std::string_view bytes) {
  if (rows.columns[slot].field != nullptr) Put(rows, rows.columns[slot], index, bytes);
}
inline std::string_view Range(MrEncoded encoded, size_t begin, size_t end) {
  if (encoded.ends == nullptr || begin == end) return {};
  const size_t start = begin == 0 ? 0 : encoded.ends[begin - 1];
  return {encoded.bytes + start, encoded.ends[end - 1] - start};
}
inline bool IsList(Field field) { return field.type() >= TypeId::kArray && field.type() != TypeId::kRow; }

}  // namespace internal

// Where one value of any type is written. It is NULL until then. Each call checks the type.
class Cell {
 public:
  Cell(MrRows* rows, MrColumn* column, size_t index) : rows_(rows), column_(column), index_(index) {}

  template <typename T>
  void Set(const T& value) const {
    if (column_->field == nullptr) return;
    internal::Require(Field(column_->field).kind() == KindOf<T>(), *column_);
    internal::Put(*rows_, *column_, index_, value);
  }
  // A ROW's field. The ROW is no longer NULL.
  Cell operator[](size_t field) const {
    if (column_->field == nullptr) return *this;
    internal::Require(Field(column_->field).type() == TypeId::kRow && field < column_->field->field_count, *column_);
    column_->nulls[index_] = 0;
    return {rows_, column_->children + field, index_};
  }
  // Makes this an ARRAY, MAP or MULTISET with no elements.
  void SetEmpty() const {
    if (column_->field == nullptr) return;
    internal::Require(internal::IsList(Field(column_->field)), *column_);
    internal::Store<uint64_t>(*column_, index_, column_->children->size);
    column_->nulls[index_] = 0;
  }
  // Adds an element; a MAP's has the key at [0] and the value at [1]. Finish one list before starting the next row's.
  Cell Append() const {
    if (column_->field == nullptr) return *this;
    if (column_->nulls[index_] != 0 || !internal::IsList(Field(column_->field))) SetEmpty();
    MrColumn* elements = column_->children;
    const auto count = internal::Load<uint32_t>(*column_, index_, 8, 4);
    if (internal::Load<uint32_t>(*column_, index_, 8) + count != elements->size) {
      throw InvalidTable("the connector fills two lists of '" + Field(column_->field).name() + "' at once");
    }
    if (elements->size == elements->capacity) rows_->grow(rows_, elements);
    internal::Store<uint32_t>(*column_, index_, count + 1, 8, 4);
    return {rows_, elements, elements->size++};
  }

 private:
  MrRows* rows_;
  MrColumn* column_;
  size_t index_;
};

// A row being written. A column that is not set is NULL. Strings are copied.
class Row {
 public:
  Row(MrRows* rows, size_t index) : rows_(rows), index_(index) {}

  template <typename T>
  const Row& Set(const Column<T>& column, const typename Column<T>::Value& value) const {
    if (column.used()) internal::Put(*rows_, rows_->columns[column.slot()], index_, value);
    return *this;
  }
  // Bytes for the table's 'key.format'.
  const Row& SetMessageKey(std::string_view bytes) const {
    internal::PutMessage(*rows_, MR_SLOT_MESSAGE_KEY, index_, bytes);
    return *this;
  }
  Cell operator[](const Column<Any>& column) const { return {rows_, rows_->columns + column.slot(), index_}; }

 private:
  MrRows* rows_;
  size_t index_;
};

class Output {
 public:
  explicit Output(MrRows* rows) : rows_(rows) {}

  // Whether this is a good time to return. More rows may still be added.
  bool full() const { return rows_->size >= 4096; }

  Row AddRow(Change change = Change::kInsert) {
    if (rows_->size == rows_->capacity) rows_->grow(rows_, nullptr);
    rows_->changes[rows_->size] = static_cast<uint8_t>(change);
    return {rows_, rows_->size++};
  }
  // Bytes for the table's format, which fills the columns that the connector has not bound. What is set in the
  // returned row, such as metadata, goes into every row of the message.
  Row AddMessage(std::string_view bytes, Change change = Change::kInsert) {
    const Row row = AddRow(change);
    if (rows_->columns[MR_SLOT_MESSAGE].field == nullptr) throw InvalidTable("option 'format' is missing");
    internal::PutMessage(*rows_, MR_SLOT_MESSAGE, rows_->size - 1, bytes);
    return row;
  }

 protected:
  MrRows* rows_;
};

// A lookup's answers. Each names the position of its key, whose columns the engine fills in.
class Matches : private Output {
 public:
  using Output::Output;

  Row AddRow(size_t key) { return For(key, Output::AddRow()); }
  Row AddMessage(size_t key, std::string_view bytes) { return For(key, Output::AddMessage(bytes)); }

 private:
  Row For(size_t key, Row row) {
    internal::Put(*rows_, rows_->columns[MR_SLOT_ANSWERS], rows_->size - 1, key);
    return row;
  }
};

// One value of any type, to read. Each call checks the type.
class Value {
 public:
  Value(const MrColumn* column, size_t index) : column_(column), index_(index) {}

  bool is_null() const {
    return column_->field == nullptr || (column_->nulls != nullptr && column_->nulls[index_] != 0);
  }
  // The rest are for a value that is not NULL.
  Field field() const { return Field(column_->field); }
  template <typename T>
  T As() const {
    internal::Require(field().kind() == KindOf<T>(), *column_);
    return internal::Take<T>(*column_, index_);
  }
  // A ROW's fields, or a list's elements.
  size_t size() const {
    return internal::IsList(field()) ? internal::Load<uint32_t>(*column_, index_, 8, 4) : field().size();
  }
  Value operator[](size_t part) const {
    internal::Require(part < size(), *column_);
    if (field().type() == TypeId::kRow) return {column_->children + part, index_};
    return {column_->children, internal::Load<uint32_t>(*column_, index_, 8) + part};
  }

 private:
  const MrColumn* column_;
  size_t index_;
};

// The rows that a sink writes, or the keys that a lookup finds.
class Input {
 public:
  explicit Input(const MrRows* rows) : rows_(rows) {}

  size_t size() const { return rows_->size; }
  Change change(size_t row) const {
    return rows_->changes == nullptr ? Change::kInsert : static_cast<Change>(rows_->changes[row]);
  }
  template <typename T>
  bool IsNull(const Column<T>& column, size_t row) const {
    return Value(rows_->columns + column.slot(), row).is_null();
  }
  // A NULL reads as zero or empty.
  template <typename T>
  typename Column<T>::Value Get(const Column<T>& column, size_t row) const {
    using Result = typename Column<T>::Value;
    return IsNull(column, row) ? Result() : internal::Take<Result>(rows_->columns[column.slot()], row);
  }
  Value Get(const Column<Any>& column, size_t row) const { return {rows_->columns + column.slot(), row}; }

  // For a table with a format: the columns that the connector has not bound, encoded, of one row or of [begin, end).
  std::string_view Encoded(size_t row) const { return Encoded(row, row + 1); }
  std::string_view Encoded(size_t begin, size_t end) const { return internal::Range(rows_->messages, begin, end); }
  std::string_view EncodedKey(size_t row) const { return internal::Range(rows_->message_keys, row, row + 1); }

 private:
  const MrRows* rows_;
};

}  // namespace millrace::sdk
