#pragma once

#include <functional>

#include "common/columns/batch.h"

// Rows may share a long string or list, as those of a join do, and so be far larger written out than in memory.
namespace millrace {

// Of a row that is sent to another task, a sink or a client.
inline constexpr size_t kMaxRowBytes = size_t{512} << 20;

// Calls `take` with the whole batch, or in turn with slices whose strings and lists come to a few MiB or to one row.
// Throws Error(kData) for a row of more than `most_row_bytes`.
void ForEachPortion(const Batch& batch, size_t most_row_bytes, const std::function<void(const Batch&)>& take);

}  // namespace millrace
