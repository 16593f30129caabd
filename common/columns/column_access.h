#pragma once

#include "common/columns/column.h"

namespace millrace {

// Puts columns together from parts. Only for this folder.
struct ColumnAccess {
  static std::shared_ptr<Column> New(Layout layout, size_t size) {
    auto column = std::make_shared<Column>();
    column->layout_ = layout;
    column->size_ = size;
    return column;
  }
  // These two give memory for the caller to fill.
  static char* AllocateValues(Column& column) {
    char* values = Allocate(column.size_ * WidthOf(column.layout_), column.values_owner_);
    column.values_ = values;
    return values;
  }
  static uint8_t* AllocateNulls(Column& column) {
    auto* nulls = reinterpret_cast<uint8_t*>(Allocate(column.size_, column.nulls_owner_));
    column.nulls_ = nulls;
    return nulls;
  }
  static void DropNullsIfNone(Column& column) {
    if (column.nulls_ != nullptr && std::memchr(column.nulls_, 1, column.size_) == nullptr) {
      column.nulls_ = nullptr;
      column.nulls_owner_.reset();
    }
  }
  static void Narrow(Column& column, size_t offset, size_t size) {
    column.size_ = size;
    column.values_ += offset * WidthOf(column.layout_);
    if (column.nulls_ != nullptr) column.nulls_ += offset;
  }
  static std::vector<Owner>& text_owners(Column& column) { return column.text_owners_; }
  static std::vector<ColumnPtr>& children(Column& column) { return column.children_; }

 private:
  static char* Allocate(size_t size, Owner& owner) {
    auto* bytes = static_cast<char*>(::operator new(size + sizeof(Int128)));
    owner = Owner(bytes, [](char* memory) { ::operator delete(memory); });
    return bytes;
  }
};

template <typename T>
void PickValues(const T* __restrict from, RowIndices rows, T* __restrict to) {
  const size_t count = rows.size();
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i) to[i] = from[rows[i]];
}

}  // namespace millrace
