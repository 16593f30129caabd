#pragma once

#include "common/columns/column.h"

namespace millrace {

// The rows of one batch as byte strings, back to back. Reuse one for many batches.
class EncodedRows {
 public:
  // This many bytes after the last row may be read.
  static constexpr size_t kPadding = 32;

  size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](size_t row) const {
    return {bytes_.get() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }

  // For encoders: set offsets()[0..rows], then Allocate and fill.
  std::vector<size_t>& offsets() { return offsets_; }
  char* Allocate();

 private:
  std::vector<size_t> offsets_{0};
  std::unique_ptr<char[]> bytes_;
  size_t capacity_ = 0;
};

// Turns columns into rows for state, and back, a column at a time. Equal rows have equal bytes, so rows serve as keys.
//
// A row, which is a stored format, is: a slot for each field; a NULL bit for each field; the bytes of strings and
// nested values. A slot has 1, 8 or 16 bytes for a value (8 for a timestamp of precision 3 or less), or 4 for the
// offset at which the field's bytes end. A NULL's slot is zero, or holds no bytes.
class RowCodec {
 public:
  explicit RowCodec(std::vector<Type> types);

  const std::vector<Type>& types() const { return types_; }
  // Whether every row has fixed_size() bytes.
  bool is_fixed() const { return last_variable_slot_ < 0; }
  size_t fixed_size() const { return fixed_size_; }
  size_t SizeOf(const char* row) const { return is_fixed() ? fixed_size_ : Load<uint32_t>(row + last_variable_slot_); }

  void Encode(std::span<const ColumnPtr> columns, size_t rows, EncodedRows& out) const;

  // A nullptr row gives NULLs. Strings are copied, unless `owner` is given and keeps the rows alive and unchanged.
  std::vector<ColumnPtr> Decode(std::span<const char* const> rows, const Owner& owner = nullptr) const;
  ColumnPtr DecodeField(std::span<const char* const> rows, size_t field, const Owner& owner = nullptr) const;

  bool IsNull(const char* row, size_t field) const {
    return ((row[nulls_offset_ + field / 8] >> (field % 8)) & 1) != 0;
  }
  // An integer field; or the milliseconds of a timestamp of precision 3 or less.
  int64_t GetInt64(const char* row, size_t field) const { return Load<int64_t>(row + slots_[field].offset); }
  // Negative, zero or positive, as CompareValues gives it, for a field that is neither NULL nor nested.
  int Compare(const char* a, const char* b, size_t field) const;

 private:
  enum class Form : uint8_t { kByte, kWord, kMillis, kWide, kText, kNested };
  struct Slot {
    Form form;
    uint32_t offset;
    int previous_variable_slot;  // Its bytes start where that slot's end; if -1, at fixed_size().
  };

  std::string_view BytesOf(const char* row, const Slot& slot) const;

  std::vector<Type> types_;
  std::vector<Slot> slots_;
  size_t nulls_offset_ = 0;
  size_t fixed_size_ = 0;
  int last_variable_slot_ = -1;
};

}  // namespace millrace
