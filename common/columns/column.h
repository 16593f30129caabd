#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/types/type.h"
#include "common/types/values.h"

namespace millrace {

class Column;
using ColumnPtr = std::shared_ptr<const Column>;
// Keeps some memory alive.
using Owner = std::shared_ptr<const void>;
// Positions of rows in a column or batch.
using RowIndex = uint32_t;
using RowIndices = std::span<const RowIndex>;

// Bytes of one value; 0 for a struct.
constexpr size_t WidthOf(Layout layout) {
  constexpr uint8_t kWidths[] = {1, 8, 8, 16, 16, 8, 0};
  return kWidths[static_cast<size_t>(layout)];
}

// An immutable, flat array of values, which any thread may read. Made by ColumnBuilder or by the functions below.
//
// A NULL row still holds a value that is safe to read, though meaningless, so that kernels need no branch.
// Where a struct is NULL, so is each of its children: reading a field is taking the child.
class Column {
 public:
  Layout layout() const { return layout_; }
  size_t size() const { return size_; }

  // One byte a row, 1 for NULL and else 0; nullptr means that no row is NULL.
  const uint8_t* nulls() const { return nulls_; }
  bool IsNull(size_t row) const { return nulls_ != nullptr && nulls_[row] != 0; }

  // T is the layout's: uint8_t, int64_t, double, Int128, StringRef or ListRef.
  template <typename T>
  const T* values() const {
    return reinterpret_cast<const T*>(values_);
  }
  std::string_view text(size_t row) const { return values<StringRef>()[row].view(); }

  // A struct's fields, or the one column of a list's elements.
  const std::vector<ColumnPtr>& children() const { return children_; }
  const Column& child(size_t index) const { return *children_[index]; }

  // What keeps the long strings alive.
  const std::vector<Owner>& text_owners() const { return text_owners_; }

 private:
  friend class ColumnBuilder;
  friend struct ColumnAccess;

  Layout layout_ = Layout::kByte;
  size_t size_ = 0;
  const char* values_ = nullptr;
  const uint8_t* nulls_ = nullptr;
  Owner values_owner_;
  Owner nulls_owner_;
  std::vector<Owner> text_owners_;
  std::vector<ColumnPtr> children_;
};

// These share the strings' bytes and the lists' elements with their input.
ColumnPtr Slice(const ColumnPtr& column, size_t offset, size_t size);  // Copies nothing.
ColumnPtr Gather(const Column& column, RowIndices rows);
inline constexpr RowIndex kNullRow = ~RowIndex{0};
ColumnPtr GatherOrNull(const Column& column, RowIndices rows);  // kNullRow gives NULL.
ColumnPtr Repeat(const Column& column, size_t row, size_t count);
ColumnPtr Concatenate(std::span<const ColumnPtr> parts);  // At least one.
// The same values, NULL also wherever `nulls`, if not nullptr, has a 1.
ColumnPtr WithNulls(const ColumnPtr& column, const uint8_t* nulls);

ColumnPtr NullColumn(const Type& type, size_t size);
// `nulls` may be nullptr. It is copied, and is added to the fields' own.
ColumnPtr StructColumn(std::vector<ColumnPtr> fields, size_t size, const uint8_t* nulls = nullptr);
ColumnPtr ListColumn(std::span<const ListRef> lists, ColumnPtr elements, const uint8_t* nulls = nullptr);

// Negative, zero or positive, for two values of one type. NULL is lowest, and equals NULL; NaN is highest.
int CompareValues(const Column& a, size_t row_a, const Column& b, size_t row_b);

}  // namespace millrace
