#pragma once

#include "common/functions/per_row.h"

namespace millrace {

// For two values of this type. NULL equals NULL, and the order of a map's entries does not count.
bool SameValue(const Type& type, Cell a, Cell b);
// Equal where SameValue holds.
uint64_t HashValue(const Type& type, Cell value);

// Numbers the distinct values of one type in the order of their first appearance. It refers to their columns.
class ValueIndex {
 public:
  static constexpr uint32_t kAbsent = ~uint32_t{0};

  explicit ValueIndex(Type type) : type_(std::move(type)) {}

  void Clear();
  size_t size() const { return entries_.size(); }
  Cell operator[](size_t number) const { return {*entries_[number].column, entries_[number].row}; }
  uint32_t Find(Cell value) const;
  // The value's number, which is the former size() if it is new.
  uint32_t Add(Cell value);

 private:
  struct Entry {
    const Column* column;
    size_t row;
    uint64_t hash;
  };

  size_t SlotOf(Cell value, uint64_t hash) const;

  Type type_;
  std::vector<Entry> entries_;
  std::vector<uint32_t> slots_;
};

// Puts one map together at a time. Of equal keys, the first gives the place and the last the value.
class MapMaker {
 public:
  explicit MapMaker(const Type& map) : keys_(map.key()) {}

  void Put(Cell key, Cell value);
  // Appends the map to a column of maps, and starts the next.
  void Finish(ColumnBuilder& out);

 private:
  ValueIndex keys_;
  std::vector<std::pair<const Column*, size_t>> values_;
};

}  // namespace millrace
