#include "common/rows/keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cmath>

namespace millrace {
namespace {

constexpr uint64_t kNullWord = 0x7e1f3a5c9b2d4867;
constexpr uint64_t kGroupMask = ~uint64_t{0} << (64 - kKeyGroupBits);

// A multiplication folded onto itself, then another so that the top bits, the key group, depend on all the others.
uint64_t Mix(uint64_t hash, uint64_t word) {
  const UInt128 product = static_cast<UInt128>(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) * 0xd6e8feb86659fd93;
}

// Each value as one word, which is equal for equal values.
uint64_t WordOf(uint8_t value) { return value; }
uint64_t WordOf(int64_t value) { return value; }
uint64_t WordOf(double value) { return std::isnan(value) ? ~uint64_t{0} : std::bit_cast<uint64_t>(value); }
uint64_t WordOf(Int128 value) {
  return static_cast<uint64_t>(value) + static_cast<uint64_t>(value >> 64) * 0xc2b2ae3d27d4eb4f;
}
uint64_t WordOf(const StringRef& text) {
  return text.is_inline() ? Mix(0, text.head()) ^ text.tail() : XXH3_64bits(text.data(), text.size());
}

// Calls `use` with a function from a row, not NULL, to its word.
template <typename Use>
void WithWords(const Column& column, Use use);

uint64_t NestedWordOf(const Column& column, size_t row) {
  uint64_t word = 0;
  const auto add = [&](const Column& child, size_t child_row) {
    WithWords(child, [&](auto word_at) { word = Mix(word, child.IsNull(child_row) ? kNullWord : word_at(child_row)); });
  };
  if (column.layout() == Layout::kList) {
    const ListRef list = column.values<ListRef>()[row];
    for (uint32_t i = 0; i < list.size; ++i) add(column.child(0), list.offset + i);
  } else {
    for (const ColumnPtr& child : column.children()) add(*child, row);
  }
  return word;
}

template <typename Use>
void WithWords(const Column& column, Use use) {
  const auto of = [&](const auto* values) { use([values](size_t row) { return WordOf(values[row]); }); };
  switch (column.layout()) {
    case Layout::kByte:
      return of(column.values<uint8_t>());
    case Layout::kInt64:
      return of(column.values<int64_t>());
    case Layout::kDouble:
      return of(column.values<double>());
    case Layout::kInt128:
      return of(column.values<Int128>());
    case Layout::kString:
      return of(column.values<StringRef>());
    default:
      return use([&](size_t row) { return NestedWordOf(column, row); });
  }
}

// The bits of `kept` stay as they are.
void MixColumn(const Column& column, size_t rows, uint64_t kept, uint64_t* __restrict hashes) {
  const uint8_t* nulls = column.nulls();
  WithWords(column, [&](auto word_at) {
    for (size_t row = 0; row < rows; ++row) {
      const uint64_t mixed = Mix(hashes[row], nulls != nullptr && nulls[row] != 0 ? kNullWord : word_at(row));
      hashes[row] = (hashes[row] & kept) | (mixed & ~kept);
    }
  });
}

}  // namespace

void HashRows(std::span<const ColumnPtr> columns, size_t rows, std::vector<uint64_t>& hashes) {
  hashes.assign(rows, 0);
  for (const ColumnPtr& column : columns) MixColumn(*column, rows, 0, hashes.data());
}

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t ExtendHash(uint64_t hash, uint64_t addition) {
  return (hash & kGroupMask) | (Mix(hash, addition) & ~kGroupMask);
}

void KeyEncoder::Encode(std::span<const ColumnPtr> columns, size_t rows, Keys& out) const {
  codec_.Encode(columns, rows, out.rows);
  HashRows(columns.first(shuffled_), rows, out.hashes);
  for (const ColumnPtr& column : columns.subspan(shuffled_)) MixColumn(*column, rows, kGroupMask, out.hashes.data());
}

}  // namespace millrace
