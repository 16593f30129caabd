#include "connectors/formats/records/row_slots.h"

#include <algorithm>
#include <numeric>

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

size_t SlotColumn::AddElements(size_t slot, size_t count) {
  SlotColumn& elements = children_[0];
  const size_t first = elements.Claim(count);
  if (type_.id() != TypeId::kArray) std::fill_n(elements.nulls() + first, count, 0);
  const uint32_t earlier = nulls()[slot] != 0 ? 0 : values<ListRef>()[slot].size;
  Set(slot, ListRef{static_cast<uint32_t>(first - earlier), static_cast<uint32_t>(earlier + count)});
  return first;
}

void SlotColumn::DropRepeatedKeys(size_t slot) {
  constexpr size_t kFewKeys = 16;
  ListRef& map = values<ListRef>()[slot];
  SlotColumn& entries = children_[0];
  SlotColumn& keys = entries.children_[0];
  const Layout layout = keys.builder_->layout();
  const auto key = [&](size_t entry) {
    if (layout == Layout::kString) return keys.values<StringRef>()[entry].view();
    return std::string_view(keys.values<char>() + entry * WidthOf(layout), WidthOf(layout));
  };
  const size_t end = map.offset + map.size;
  if (map.size <= kFewKeys && layout == Layout::kString) {
    const StringRef* texts = keys.values<StringRef>();
    size_t entry = map.offset;
    while (entry < end && std::find(texts + entry + 1, texts + end, texts[entry]) == texts + end) ++entry;
    if (entry == end) return;
  }
  std::vector<size_t> kept(map.size);
  std::iota(kept.rbegin(), kept.rend(), map.offset);
  std::ranges::stable_sort(kept, {}, key);
  kept.erase(std::unique(kept.begin(), kept.end(), [&](size_t a, size_t b) { return key(a) == key(b); }), kept.end());
  std::ranges::sort(kept);
  for (size_t i = 0; i < kept.size(); ++i) entries.CopySlot(kept[i], map.offset + i);
  map.size = kept.size();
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
  if (owner == retained_) return;
  retained_ = owner;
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
