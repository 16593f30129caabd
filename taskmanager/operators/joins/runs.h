#pragma once

#include "common/base/copy.h"
#include "taskmanager/operators/joins/batch_keys.h"
#include "taskmanager/state/list_state.h"

// A run is several encoded rows stored as one: a 4-byte count, then the rows. What a batch adds to a key is one run, so
// the state layer allocates, tracks and checkpoints one item and not each row. A stored format.
namespace millrace::joins {

inline constexpr size_t kRunHeader = sizeof(uint32_t);

inline size_t RunSize(const EncodedRows& encoded, RowIndices rows) {
  size_t size = kRunHeader;
  for (const RowIndex row : rows) size += encoded[row].size();
  return size;
}

// `run` has RunSize bytes.
inline void WriteRun(const EncodedRows& encoded, RowIndices rows, char* run) {
  Store(run, static_cast<uint32_t>(rows.size()));
  run += kRunHeader;
  for (const RowIndex row : rows) {
    const std::string_view bytes = encoded[row];
    CopyBytes(run, bytes.data(), bytes.size());
    run += bytes.size();
  }
}

// Writes the rows as runs of moderate size, each into the bytes that `allocate(size)` gives.
template <typename Allocate>
void WriteRuns(const EncodedRows& encoded, RowIndices rows, Allocate&& allocate) {
  constexpr size_t kFullRun = size_t{32} << 10;
  while (!rows.empty()) {
    size_t size = kRunHeader;
    size_t count = 0;
    while (count < rows.size() && size < kFullRun) size += encoded[rows[count++]].size();
    WriteRun(encoded, rows.first(count), allocate(size));
    rows = rows.subspan(count);
  }
}

// Calls `visit(row)` until it gives false, and gives whether it never did.
template <typename Visit>
bool VisitRun(const RowCodec& codec, const char* run, Visit&& visit) {
  const char* row = run + kRunHeader;
  for (auto count = Load<uint32_t>(run); count > 0; --count, row += codec.SizeOf(row)) {
    if (!visit(row)) return false;
  }
  return true;
}

// The same for a ListState's entry, which may be nullptr.
template <typename Visit>
bool VisitRuns(const RowCodec& codec, const Entry* entry, Visit&& visit) {
  if (entry == nullptr) return true;
  for (const StoredRow* run : ListState::Rows(entry)) {
    if (!VisitRun(codec, run->data(), visit)) return false;
  }
  return true;
}

// Appends the run's rows to `rows`.
inline void ListRun(const RowCodec& codec, const char* run, std::vector<const char*>& rows) {
  VisitRun(codec, run, [&](const char* row) {
    rows.push_back(row);
    return true;
  });
}

// Whether a ListState's entry has at least this many rows in its runs.
inline bool HasRows(const Entry* entry, size_t count) {
  size_t rows = 0;
  for (const StoredRow* run : ListState::Rows(entry)) {
    if ((rows += Load<uint32_t>(run->data())) >= count) return true;
  }
  return false;
}

// For a loop over `entries` that is now at `index`.
inline void PrefetchRuns(std::span<Entry* const> entries, size_t index) {
  constexpr size_t kAhead = 8;
  if (index + kAhead >= entries.size() || entries[index + kAhead] == nullptr) return;
  const auto runs = ListState::Rows(entries[index + kAhead]);
  if (runs.empty()) return;
  __builtin_prefetch(runs[0]);
  __builtin_prefetch(runs[0]->data() + 64);
}

// Files the rows of batches under their keys.
class RunFiler {
 public:
  // `rows` are in ascending order.
  void Append(ListState& state, BatchKeys& keys, const EncodedRows& encoded, RowIndices rows);

 private:
  std::vector<Entry*> entries_;
  std::vector<RowIndex> group_rows_;
  EntryGroups groups_;
};

}  // namespace millrace::joins
