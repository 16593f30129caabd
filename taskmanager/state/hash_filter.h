#pragma once

#include <vector>

#include "taskmanager/state/arena.h"

namespace millrace {

// A Bloom filter over the hashes of spilled keys. It answers for a new key in a hundredth of the time that the store
// takes.
class HashFilter {
 public:
  // Makes room for this many more hashes, unless that takes it over `most_bytes`. It then only answers "maybe" more
  // often.
  void Reserve(size_t hashes, size_t most_bytes);
  void Add(uint64_t hash) { *WordFor(levels_.back(), hash) |= BitsFor(hash); }
  bool MayHold(uint64_t hash) const;
  size_t bytes() const { return bytes_; }

 private:
  static uint64_t* WordFor(const Block& level, uint64_t hash) {
    return reinterpret_cast<uint64_t*>(level.data()) + ((hash & UINT32_MAX) * (level.size() / 8) >> 32);
  }
  static uint64_t BitsFor(uint64_t hash) {
    const auto bit = [hash](int shift) { return uint64_t{1} << (hash >> shift & 63); };
    return bit(32) | bit(38) | bit(44) | bit(50);
  }

  std::vector<Block> levels_;  // A full one stays as it is, and a larger one follows.
  size_t bytes_ = 0;
  size_t hashes_ = 0;
};

}  // namespace millrace
