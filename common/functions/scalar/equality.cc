#include "common/functions/scalar/equality.h"

#include <bit>
#include <cmath>

#include "common/rows/keys.h"

namespace millrace {
namespace {

constexpr size_t kFewestSlots = 32;

uint64_t Mix(uint64_t a, uint64_t b = 0) {
  const UInt128 product = static_cast<UInt128>(a ^ 0x9E37'79B9'7F4A'7C15) * (b ^ 0xD6E8'FEB8'6659'FD93);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

bool SameLists(const Type& type, List a, List b) {
  if (a.size() != b.size()) return false;
  size_t same = 0;
  while (same < a.size() && SameValue(type.element(), a[same], b[same])) ++same;
  if (same == a.size() || type.id() == TypeId::kArray) return same == a.size();
  ValueIndex entries(type.element());
  for (size_t i = same; i < a.size(); ++i) entries.Add(a[i]);
  for (size_t i = same; i < b.size(); ++i) {
    if (entries.Find(b[i]) == ValueIndex::kAbsent) return false;
  }
  return true;
}

uint64_t HashNested(const Type& type, Cell value) {
  uint64_t hash = 0;
  if (type.id() == TypeId::kRow) {
    for (size_t i = 0; i < type.fields().size(); ++i)
      hash = Mix(hash, HashValue(type.fields()[i].type, value.field(i)));
    return hash;
  }
  const List list = List::Of(value);
  for (size_t i = 0; i < list.size(); ++i) {
    hash += Mix(HashValue(type.element(), list[i]), type.id() == TypeId::kArray ? i : 0);
  }
  return hash;
}

}  // namespace

bool SameValue(const Type& type, Cell a, Cell b) {
  if (!type.IsNested() || a.is_null() || b.is_null()) return Compare(a, b) == 0;
  if (type.id() != TypeId::kRow) return SameLists(type, List::Of(a), List::Of(b));
  for (size_t i = 0; i < type.fields().size(); ++i) {
    if (!SameValue(type.fields()[i].type, a.field(i), b.field(i))) return false;
  }
  return true;
}

uint64_t HashValue(const Type& type, Cell value) {
  if (value.is_null()) return 0;
  switch (value.column.layout()) {
    case Layout::kByte:
      return Mix(value.as<uint8_t>());
    case Layout::kInt64:
      return Mix(value.as<int64_t>());
    case Layout::kDouble:
      // Adding zero makes -0.0 into 0.0.
      return std::isnan(value.as<double>()) ? 1 : Mix(std::bit_cast<uint64_t>(value.as<double>() + 0.0));
    case Layout::kInt128:
      return Mix(static_cast<uint64_t>(value.as<Int128>()), static_cast<uint64_t>(value.as<Int128>() >> 64));
    case Layout::kString:
      return HashBytes(value.text());
    default:
      return HashNested(type, value);
  }
}

void ValueIndex::Clear() {
  entries_.clear();
  slots_.clear();
}

size_t ValueIndex::SlotOf(Cell value, uint64_t hash) const {
  for (size_t slot = hash;; ++slot) {
    slot &= slots_.size() - 1;
    const uint32_t number = slots_[slot];
    if (number == kAbsent || (entries_[number].hash == hash && SameValue(type_, (*this)[number], value))) return slot;
  }
}

uint32_t ValueIndex::Find(Cell value) const {
  return slots_.empty() ? kAbsent : slots_[SlotOf(value, HashValue(type_, value))];
}

uint32_t ValueIndex::Add(Cell value) {
  if (2 * size() >= slots_.size()) {
    slots_.assign(std::max(kFewestSlots, 4 * slots_.size()), kAbsent);
    for (uint32_t i = 0; i < size(); ++i) slots_[SlotOf((*this)[i], entries_[i].hash)] = i;
  }
  const uint64_t hash = HashValue(type_, value);
  uint32_t& number = slots_[SlotOf(value, hash)];
  if (number == kAbsent) {
    number = static_cast<uint32_t>(size());
    entries_.push_back({&value.column, value.row, hash});
  }
  return number;
}

void MapMaker::Put(Cell key, Cell value) {
  const uint32_t number = keys_.Add(key);
  values_.resize(keys_.size());
  values_[number] = {&value.column, value.row};
}

void MapMaker::Finish(ColumnBuilder& out) {
  ColumnBuilder& entries = out.child(0);
  const size_t first = entries.size();
  for (size_t i = 0; i < keys_.size(); ++i) {
    AppendCell(keys_[i], entries.child(0));
    entries.child(1).AppendFrom(*values_[i].first, values_[i].second);
    entries.CloseStruct();
  }
  out.CloseList(first);
  keys_.Clear();
}

}  // namespace millrace
