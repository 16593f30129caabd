#pragma once

#include "common/columns/column.h"

namespace millrace {

// Makes columns of one type, by appending rows or by Resize and writing in place. Finish leaves it empty and reusable.
// Whatever adds rows may move values() and nulls().
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const Type& type, size_t capacity = 0);
  // For columns laid out as `model` is.
  explicit ColumnBuilder(const Column& model, size_t capacity = 0);

  Layout layout() const { return layout_; }
  size_t size() const { return size_; }
  void Reserve(size_t capacity) {
    if (capacity > capacity_) Grow(capacity);
  }

  // These three leave a struct's children alone. New rows are not NULL, and the caller writes every one's value.
  void Resize(size_t size);
  // New rows are zero, which is a valid value of every type.
  void ResizeZeroed(size_t size);
  // New rows are zero and NULL.
  void ResizeNull(size_t size);
  // Takes back the rows from `size` on, a struct's children too.
  void Truncate(size_t size);

  template <typename T>
  T* values() {
    return reinterpret_cast<T*>(values_.get());
  }
  // One byte a row. Finish drops them if all are 0.
  uint8_t* nulls() { return reinterpret_cast<uint8_t*>(nulls_.get()); }

  template <typename T>
  void Append(T value) {
    Reserve(size_ + 1);
    values<T>()[size_] = value;
    nulls()[size_++] = 0;
  }
  // For a struct, appends NULL to its children too.
  void AppendNull();
  void AppendText(std::string_view text) { Append(CopyText(text)); }
  // Copies one value, strings and elements included, so that the result does not keep `source` alive.
  void AppendFrom(const Column& source, size_t row);
  // Appends every row, sharing the strings' bytes.
  void AppendAll(const Column& source);

  // A struct's field, or a list's elements. Append to them, then close the row.
  ColumnBuilder& child(size_t index) { return children_[index]; }
  void CloseStruct() { Resize(size_ + 1); }
  // The list holds the elements from `first`, which was child(0).size() before they were appended.
  void CloseList(size_t first) {
    Append(ListRef{static_cast<uint32_t>(first), static_cast<uint32_t>(children_[0].size() - first)});
  }

  // Bytes that the finished column keeps alive, for strings written in place.
  char* AllocateText(size_t size) {
    if (size > static_cast<size_t>(text_end_ - text_next_)) AddTextBlock(size);
    char* text = text_next_;
    text_next_ += size;
    return text;
  }
  // Gives back the last `size` bytes of the latest AllocateText.
  void ReturnText(size_t size) { text_next_ -= size; }
  StringRef CopyText(std::string_view text) {
    if (text.size() <= StringRef::kInlineSize) return StringRef(text);
    return {static_cast<char*>(std::memcpy(AllocateText(text.size()), text.data(), text.size())), text.size()};
  }
  // For strings that point into other memory, with no copy. Holds until Finish.
  void Retain(const Owner& owner);
  void RetainTextOf(const Column& column);

  ColumnPtr Finish();

 private:
  struct Free {
    void operator()(char* bytes) const;
  };
  using Bytes = std::unique_ptr<char, Free>;

  static Bytes Allocate(size_t size);
  void Grow(size_t capacity);
  void AddTextBlock(size_t size);

  Layout layout_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t usual_capacity_;
  Bytes values_;
  Bytes nulls_;
  std::vector<ColumnBuilder> children_;
  std::vector<Owner> text_owners_;
  char* text_next_ = nullptr;
  char* text_end_ = nullptr;
  size_t text_block_size_ = 0;
};

}  // namespace millrace
