#include "common/columns/column_builder.h"

#include <algorithm>

#include "common/columns/column_access.h"

namespace millrace {
namespace {

constexpr size_t kFirstTextBlock = 256;
constexpr size_t kLargestTextBlock = 64 << 10;

}  // namespace

ColumnBuilder::ColumnBuilder(const Type& type, size_t capacity) : layout_(type.layout()), usual_capacity_(capacity) {
  for (const Field& field : type.fields()) children_.emplace_back(field.type, capacity);
}

ColumnBuilder::ColumnBuilder(const Column& model, size_t capacity)
    : layout_(model.layout()), usual_capacity_(capacity) {
  for (const ColumnPtr& child : model.children()) children_.emplace_back(*child, capacity);
}

void ColumnBuilder::Free::operator()(char* bytes) const { ::operator delete(bytes); }

ColumnBuilder::Bytes ColumnBuilder::Allocate(size_t size) { return Bytes(static_cast<char*>(::operator new(size))); }

void ColumnBuilder::Grow(size_t capacity) {
  capacity_ = std::max({capacity, 2 * capacity_, usual_capacity_, size_t{4}});
  Bytes values = Allocate(capacity_ * WidthOf(layout_) + sizeof(Int128));
  Bytes nulls = Allocate(capacity_);
  if (size_ > 0) {
    std::memcpy(values.get(), values_.get(), size_ * WidthOf(layout_));
    std::memcpy(nulls.get(), nulls_.get(), size_);
  }
  values_ = std::move(values);
  nulls_ = std::move(nulls);
}

void ColumnBuilder::Resize(size_t size) {
  Reserve(size);
  if (size > size_) std::memset(nulls() + size_, 0, size - size_);
  size_ = size;
}

void ColumnBuilder::ResizeZeroed(size_t size) {
  const size_t first = size_;
  Resize(size);
  if (size > first) std::memset(values_.get() + first * WidthOf(layout_), 0, (size - first) * WidthOf(layout_));
}

void ColumnBuilder::ResizeNull(size_t size) {
  const size_t first = size_;
  ResizeZeroed(size);
  if (size > first) std::memset(nulls() + first, 1, size - first);
}

void ColumnBuilder::Truncate(size_t size) {
  size_ = std::min(size_, size);
  if (layout_ != Layout::kStruct) return;
  for (ColumnBuilder& child : children_) child.Truncate(size);
}

void ColumnBuilder::AppendNull() {
  Reserve(size_ + 1);
  Store(values_.get() + size_ * WidthOf(layout_), Int128{0});  // The values are padded for this.
  nulls()[size_++] = 1;
  if (layout_ != Layout::kStruct) return;
  for (ColumnBuilder& child : children_) child.AppendNull();
}

void ColumnBuilder::AppendFrom(const Column& source, size_t row) {
  if (source.IsNull(row)) return AppendNull();
  switch (layout_) {
    case Layout::kByte:
      return Append(source.values<uint8_t>()[row]);
    case Layout::kInt64:
      return Append(source.values<int64_t>()[row]);
    case Layout::kDouble:
      return Append(source.values<double>()[row]);
    case Layout::kInt128:
      return Append(source.values<Int128>()[row]);
    case Layout::kString:
      return AppendText(source.text(row));
    case Layout::kList: {
      const ListRef list = source.values<ListRef>()[row];
      const size_t first = children_[0].size();
      for (uint32_t i = 0; i < list.size; ++i) children_[0].AppendFrom(source.child(0), list.offset + i);
      return CloseList(first);
    }
    case Layout::kStruct:
      for (size_t field = 0; field < children_.size(); ++field) children_[field].AppendFrom(source.child(field), row);
      return CloseStruct();
  }
}

void ColumnBuilder::AppendAll(const Column& source) {
  if (source.size() == 0) return;
  if (layout_ == Layout::kList) {
    // The source may use few of its child's elements.
    for (size_t row = 0; row < source.size(); ++row) AppendFrom(source, row);
    return;
  }
  const size_t first = size_;
  const size_t width = WidthOf(layout_);
  Resize(first + source.size());
  if (width > 0) std::memcpy(values_.get() + first * width, source.values<char>(), source.size() * width);
  if (source.nulls() != nullptr) std::memcpy(nulls() + first, source.nulls(), source.size());
  RetainTextOf(source);
  for (size_t field = 0; field < children_.size(); ++field) children_[field].AppendAll(source.child(field));
}

void ColumnBuilder::AddTextBlock(size_t size) {
  text_block_size_ = std::clamp(4 * text_block_size_, kFirstTextBlock, kLargestTextBlock);
  const size_t capacity = std::max(size, text_block_size_);
  Bytes block = Allocate(capacity);
  text_next_ = block.get();
  text_end_ = text_next_ + capacity;
  text_owners_.emplace_back(std::move(block));
}

void ColumnBuilder::Retain(const Owner& owner) {
  // Repeats come close together, and one that slips through only costs a reference.
  const auto recent = text_owners_.end() - std::min<ptrdiff_t>(std::ssize(text_owners_), 8);
  if (owner && std::find(recent, text_owners_.end(), owner) == text_owners_.end()) text_owners_.push_back(owner);
}

void ColumnBuilder::RetainTextOf(const Column& column) {
  for (const Owner& owner : column.text_owners()) Retain(owner);
}

ColumnPtr ColumnBuilder::Finish() {
  auto column = ColumnAccess::New(layout_, size_);
  if (size_ > 0 && std::memchr(nulls(), 1, size_) != nullptr) {
    column->nulls_ = nulls();
    column->nulls_owner_ = std::move(nulls_);
  }
  column->values_ = values_.get();
  column->values_owner_ = std::move(values_);
  column->text_owners_ = std::move(text_owners_);
  for (ColumnBuilder& child : children_) column->children_.push_back(child.Finish());
  nulls_.reset();
  text_owners_.clear();
  size_ = capacity_ = 0;
  text_next_ = text_end_ = nullptr;
  text_block_size_ /= 16;
  return column;
}

}  // namespace millrace
