#include "taskmanager/state/hash_filter.h"

#include <algorithm>

namespace millrace {

void HashFilter::Reserve(size_t hashes, size_t most_bytes) {
  // A byte and a half for each hash lets about one in a hundred others through.
  hashes_ += hashes;
  if (!levels_.empty() && hashes_ * 3 / 2 <= bytes_) return;
  const size_t size = (std::max(hashes * 6, bytes_ * 2) + 8) & ~size_t{7};
  if (!levels_.empty() && bytes_ + size > most_bytes) return;
  hashes_ = bytes_ * 2 / 3 + hashes;
  bytes_ += levels_.emplace_back(Block::Zeroed(size)).size();
}

bool HashFilter::MayHold(uint64_t hash) const {
  const uint64_t bits = BitsFor(hash);
  bool found = false;
  for (const Block& level : levels_) found |= (*WordFor(level, hash) & bits) == bits;
  return found;
}

}  // namespace millrace
