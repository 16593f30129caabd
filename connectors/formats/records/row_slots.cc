#include "connectors/formats/records/row_slots.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace millrace::formats {

SlotColumn::SlotColumn(std::string name, Type type, ColumnBuilder& builder)
    : name_(std::move(name)), type_(std::move(type)), builder_(&builder) {
  for (const Field& field : type_.fields()) {
    std::string path = name_;
    if (type_.id() == TypeId::kRow) path += (name_.empty() ? "" : ".") + field.name;
    children_.emplace_back(std::move(path), field.type, builder.child(children_.size()));
  }
}

void SlotColumn::SetNull(size_t slot) {
  if (nulls()[slot] != 0) return;
  nulls()[slot] = 1;
  if (type_.id() != TypeId::kRow) return;
  for (SlotColumn& field : children_) field.SetNull(slot);
}

size_t SlotColumn::SetList(size_t slot, size_t size) {
  SlotColumn& elements = children_[0];
  const size_t first = elements.Claim(size);
  if (type_.id() != TypeId::kArray) std::fill_n(elements.nulls() + first, size, 0);
  Set(slot, ListRef{static_cast<uint32_t>(first), static_cast<uint32_t>(size)});
  return first;
}

void SlotColumn::DropRepeatedKeys(size_t slot) {
  constexpr size_t kFewKeys = 32;
  ListRef& map = values<ListRef>()[slot];
  SlotColumn& entries = children_[0];
  const StringRef* keys = entries.children_[0].values<StringRef>() + map.offset;
  std::unordered_map<std::string_view, uint32_t> last_of;
  for (uint32_t i = 0; map.size > kFewKeys && i < map.size; ++i) last_of[keys[i].view()] = i;
  const auto is_repeated = [&](uint32_t i) {
    if (map.size > kFewKeys) return last_of[keys[i].view()] != i;
    return std::find(keys + i + 1, keys + map.size, keys[i]) != keys + map.size;
  };
  std::vector<uint32_t> repeated;
  for (uint32_t i = 0; i < map.size; ++i) {
    if (is_repeated(i)) repeated.push_back(i);
  }
  for (uint32_t i = 0, dropped = 0; !repeated.empty() && i < map.size; ++i) {
    if (dropped < repeated.size() && repeated[dropped] == i) {
      ++dropped;
    } else {
      entries.CopySlot(map.offset + i, map.offset + i - dropped);
    }
  }
  map.size -= repeated.size();
}

void SlotColumn::CopySlot(size_t from, size_t to) {
  const size_t width = WidthOf(builder_->layout());
  std::memmove(values<char>() + to * width, values<char>() + from * width, width);
  nulls()[to] = nulls()[from];
  if (type_.id() != TypeId::kRow) return;
  for (SlotColumn& field : children_) field.CopySlot(from, to);
}

void SlotColumn::Extend() {
  // Slots are cleared just before their use, while they are in the cache, but memory is taken for a whole batch.
  constexpr size_t kLeastStep = 32;
  ExtendTo(std::max(claimed_, builder_->size() + kLeastStep), usual_size_ + usual_size_ / 8 + kLeastStep);
}

void SlotColumn::ExtendTo(size_t size, size_t capacity) {
  builder_->Reserve(std::max(size, capacity));
  builder_->ResizeNull(size);
  if (type_.id() != TypeId::kRow) return;
  for (SlotColumn& field : children_) field.ExtendTo(size, capacity);
}

void SlotColumn::Retain(const Owner& owner) {
  if (builder_->layout() == Layout::kString) builder_->Retain(owner);
  for (SlotColumn& child : children_) child.Retain(owner);
}

void SlotColumn::Trim(size_t size) {
  builder_->Truncate(size);
  for (SlotColumn& child : children_) child.Trim(type_.id() == TypeId::kRow ? size : child.claimed_);
  usual_size_ = std::max(size, usual_size_ - usual_size_ / 4);
  claimed_ = 0;
}

RowSlots::RowSlots(const Schema& columns) : builder_(Type::Row(columns)), root_("", Type::Row(columns), builder_) {}

void RowSlots::Retain(const Owner& owner) {
  if (owner.get() == retained_) return;
  retained_ = owner.get();
  root_.Retain(owner);
}

void RowSlots::KeepRange(size_t first, size_t count) {
  kept_.resize(kept_.size() + count);
  std::iota(kept_.end() - static_cast<ptrdiff_t>(count), kept_.end(), static_cast<RowIndex>(first));
}

Batch RowSlots::Take() {
  Batch batch{.rows = root_.claimed()};
  root_.Trim(batch.rows);
  batch.columns = builder_.Finish()->children();
  if (kept_.size() != batch.rows) batch = Gather(batch, kept_);
  kept_.clear();
  retained_ = nullptr;
  return batch;
}

}  // namespace millrace::formats
