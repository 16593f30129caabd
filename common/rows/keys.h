#pragma once

#include "common/rows/row_codec.h"

// Hashes and key groups are stored formats: state is filed by key group, and a key's rows must reach its state.
namespace millrace {

inline constexpr int kKeyGroupBits = 8;
// Also the highest parallelism.
inline constexpr int kKeyGroups = 1 << kKeyGroupBits;

constexpr int KeyGroupOf(uint64_t hash) { return static_cast<int>(hash >> (64 - kKeyGroupBits)); }
constexpr int SubtaskOf(int key_group, int parallelism) { return key_group * parallelism / kKeyGroups; }

// The key groups from `begin` up to but not including `end`.
struct KeyGroupRange {
  int begin = 0;
  int end = kKeyGroups;

  static constexpr KeyGroupRange Of(int subtask, int parallelism) {
    const auto first = [&](int index) { return (index * kKeyGroups + parallelism - 1) / parallelism; };
    return {first(subtask), first(subtask + 1)};
  }
  constexpr bool Contains(int key_group) const { return key_group >= begin && key_group < end; }
};

// One hash for each row. With no columns each is 0.
void HashRows(std::span<const ColumnPtr> columns, size_t rows, std::vector<uint64_t>& hashes);
uint64_t HashBytes(std::string_view bytes);
// The hash of a key that adds something to another key, and stays in that key's group.
uint64_t ExtendHash(uint64_t hash, uint64_t addition);

struct Key {
  std::string_view bytes;
  uint64_t hash;
};

// The keys of one batch, encoded and hashed once.
struct Keys {
  EncodedRows rows;
  std::vector<uint64_t> hashes;

  size_t size() const { return hashes.size(); }
  Key operator[](size_t row) const { return {rows[row], hashes[row]}; }
};

class KeyEncoder {
 public:
  // The input was shuffled by all of these columns, in this order.
  explicit KeyEncoder(const std::vector<Type>& types) : KeyEncoder(types, types.size()) {}
  // The input was shuffled by the first `shuffled` columns, which alone decide the key group.
  KeyEncoder(std::vector<Type> types, size_t shuffled) : codec_(std::move(types)), shuffled_(shuffled) {}

  void Encode(std::span<const ColumnPtr> columns, size_t rows, Keys& out) const;
  const RowCodec& codec() const { return codec_; }

 private:
  RowCodec codec_;
  size_t shuffled_;
};

}  // namespace millrace
