#pragma once

#include "common/columns/batch.h"
#include "connectors/host/host_context.h"

namespace millrace {
namespace proto {
class Scan;
}

struct LookupResult {
  // Holds Scan.columns, then Scan.metadata. It may hold rows that match no key, such as a whole cached table.
  Batch rows;
  // The matches, ordered by key: key `key_rows[i]` of the request matches row `table_rows[i]` of `rows`.
  std::vector<RowIndex> key_rows;
  std::vector<RowIndex> table_rows;
};

// Flink's LOOKUP hint: asks again for keys that were not found.
struct LookupRetry {
  int max_attempts = 0;
  int64_t delay_ms = 0;
};

// One subtask's view of a table that is looked up, with its cache, retries and counters. For one thread.
class TableLookup {
 public:
  virtual ~TableLookup() = default;
  // Waits for the answer. `keys` has one column for each key column, of that column's type. A NULL matches nothing.
  // `result` is overwritten; passing the same one again saves allocations.
  virtual void Find(const Batch& keys, LookupResult& result) = 0;
};

// `key_columns` are positions in `scan.columns`, so the scan includes them. `context` outlives the lookup.
std::unique_ptr<TableLookup> MakeTableLookup(const proto::Scan& scan, const std::vector<int>& key_columns,
                                             const LookupRetry& retry, HostContext& context);

}  // namespace millrace
