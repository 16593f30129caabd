#pragma once

#include <string>
#include <vector>

#include "common/columns/batch.h"
#include "common/columns/column_builder.h"

namespace millrace::formats {

// A column that is written at numbered slots, in any order. A slot is NULL until it is set.
class SlotColumn {
 public:
  SlotColumn(std::string name, Type type, ColumnBuilder& builder);

  // With the names of the ROWs around it: "buyer.city".
  const std::string& name() const { return name_; }
  const Type& type() const { return type_; }
  std::vector<SlotColumn>& children() { return children_; }

  // Adds slots, to a ROW's fields too, and returns the first. It may move values() and nulls().
  size_t Claim(size_t count) {
    claimed_ += count;
    if (claimed_ > builder_->size()) Extend();
    return claimed_ - count;
  }
  size_t claimed() const { return claimed_; }

  template <typename T>
  T* values() {
    return builder_->values<T>();
  }
  uint8_t* nulls() { return builder_->nulls(); }

  template <typename T>
  void Set(size_t slot, T value) {
    values<T>()[slot] = value;
    nulls()[slot] = 0;
  }
  // For text that does not lie in the retained input.
  void SetCopy(size_t slot, std::string_view text) { Set(slot, builder_->CopyText(text)); }
  void SetText(size_t slot, std::string_view text, bool is_input) {
    Set(slot, is_input ? StringRef(text) : builder_->CopyText(text));
  }
  // Adds `count` NULL elements to a list, or entries with NULL keys to a map, and returns the slot of the first. The
  // list must be NULL, or the last that was added to.
  size_t AddElements(size_t slot, size_t count);
  // The same for a list that starts anew.
  size_t SetList(size_t slot, size_t size) {
    nulls()[slot] = 1;
    return AddElements(slot, size);
  }
  // Leaves in a map only the last entry of each key.
  void DropRepeatedKeys(size_t slot);
  // A ROW's fields become NULL too.
  void SetNull(size_t slot);

 private:
  friend class RowSlots;

  void CopySlot(size_t from, size_t to);
  void Extend();
  void ExtendTo(size_t size, size_t capacity);
  void Retain(const Owner& owner);
  void Trim(size_t size);

  std::string name_;
  Type type_;
  ColumnBuilder* builder_;
  std::vector<SlotColumn> children_;
  size_t claimed_ = 0;
  size_t usual_size_ = 0;
};

// The batch that a decoder is filling. Its rows are the slots that were kept, in the order of keeping, so a record that
// turns out bad needs no undoing. Slots are kept in ascending order unless some slot is dropped.
class RowSlots {
 public:
  explicit RowSlots(const Schema& columns);
  RowSlots(const RowSlots&) = delete;
  RowSlots& operator=(const RowSlots&) = delete;

  // A ROW of all the columns.
  SlotColumn& root() { return root_; }
  // Lets strings point into what `owner` holds, until Take.
  void Retain(const Owner& owner);
  // The latest that it was given.
  const Owner& retained() const { return retained_; }

  size_t Claim(size_t count = 1) { return root_.Claim(count); }
  void Keep(size_t slot) { kept_.push_back(static_cast<RowIndex>(slot)); }
  void KeepRange(size_t first, size_t count);
  size_t rows() const { return kept_.size(); }
  // The slot of each row.
  RowIndices kept() const { return kept_; }

  Batch Take();

 private:
  ColumnBuilder builder_;
  SlotColumn root_;
  std::vector<RowIndex> kept_;
  Owner retained_;
};

}  // namespace millrace::formats
