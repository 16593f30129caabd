#pragma once

#include "taskmanager/state/keyed_state.h"

namespace millrace::joins {

// The keys of one batch. A join asks several states about them, so each distinct key is looked up only once.
class BatchKeys {
 public:
  void Encode(const KeyEncoder& encoder, std::span<const ColumnPtr> columns, size_t rows);

  size_t size() const { return keys_.size(); }
  Key operator[](size_t row) const { return keys_[row]; }
  uint64_t hash(size_t row) const { return keys_.hashes[row]; }

  // One entry for each row, or nullptr.
  void Find(KeyedState& state, std::vector<Entry*>& entries);
  // What the last Find gave for each distinct key.
  std::span<Entry* const> found() const { return found_; }
  // One entry for each row; or for each of `rows`, which are in ascending order.
  void FindOrInsert(KeyedState& state, std::vector<Entry*>& entries);
  void FindOrInsert(KeyedState& state, RowIndices rows, std::vector<Entry*>& entries);

 private:
  void Spread(std::vector<Entry*>& entries) const;

  Keys keys_;
  std::vector<Key> distinct_;
  std::vector<uint32_t> distinct_of_row_;
  std::vector<uint32_t> seen_;  // By hash, the position in distinct_ of a key that may be the same.
  std::vector<Key> some_;
  std::vector<Entry*> found_;
};

}  // namespace millrace::joins
