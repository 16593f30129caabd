#include "taskmanager/operators/joins/batch_keys.h"

namespace millrace::joins {
namespace {

bool SameKey(Key a, Key b) {
  const size_t size = a.bytes.size();
  if (a.hash != b.hash || size != b.bytes.size()) return false;
  if (size < 8 || size > 16) return a.bytes == b.bytes;
  const auto differ = [&](size_t at) { return Load<uint64_t>(&a.bytes[at]) ^ Load<uint64_t>(&b.bytes[at]); };
  return (differ(0) | differ(size - 8)) == 0;
}

}  // namespace

// A key whose place is taken by another replaces it, so a repeat is now and then taken for distinct. That costs only a
// lookup, and spares the probing.
void BatchKeys::Encode(const KeyEncoder& encoder, std::span<const ColumnPtr> columns, size_t rows) {
  encoder.Encode(columns, rows, keys_);
  seen_.assign(std::bit_ceil(std::min<size_t>(rows, 4096)), 0);
  const size_t mask = seen_.size() - 1;
  distinct_.resize(rows);
  distinct_of_row_.resize(rows);
  uint32_t count = 0;
  for (size_t row = 0; row < rows; ++row) {
    const Key key = keys_[row];
    uint32_t& seen = seen_[(key.hash >> 32) & mask];
    // Written without a branch on whether the key is new, which could not be predicted.
    distinct_[count] = key;
    const uint32_t candidate = distinct_[seen].hash == key.hash ? seen : count;
    seen = SameKey(distinct_[candidate], key) ? candidate : count;
    distinct_of_row_[row] = seen;
    count += seen == count;
  }
  distinct_.resize(count);
}

void BatchKeys::Spread(std::vector<Entry*>& entries) const {
  entries.resize(size());
  for (size_t row = 0; row < entries.size(); ++row) entries[row] = found_[distinct_of_row_[row]];
}

void BatchKeys::Find(KeyedState& state, std::vector<Entry*>& entries) {
  state.Find(distinct_, found_);
  Spread(entries);
}

void BatchKeys::FindOrInsert(KeyedState& state, std::vector<Entry*>& entries) {
  state.FindOrInsert(distinct_, found_);
  Spread(entries);
}

void BatchKeys::FindOrInsert(KeyedState& state, RowIndices rows, std::vector<Entry*>& entries) {
  if (rows.size() == size()) return FindOrInsert(state, entries);
  some_.clear();
  for (const RowIndex row : rows) some_.push_back(keys_[row]);
  state.FindOrInsert(some_, entries);
}

}  // namespace millrace::joins
