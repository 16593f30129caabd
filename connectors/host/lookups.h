#pragma once

#include "connectors/host/instance.h"
#include "connectors/host/table_lookup.h"

// The two ways to answer a lookup.
namespace millrace {

struct LookupRequest {
  std::shared_ptr<const CheckedTable> table;
  TableUse use;
  std::vector<int> key_columns;  // Positions in `use.columns`.
  LookupRetry retry;
  HostContext& context;

  // Waits between two tries. Throws if the task is cancelled meanwhile.
  void Pause(int64_t millis) const;
};

// Holds the whole table in memory.
std::unique_ptr<TableLookup> MakeWholeTableLookup(LookupRequest request, const proto::Scan& scan);
// Asks the connector for the keys that its cache lacks.
std::unique_ptr<TableLookup> MakeConnectorLookup(LookupRequest request);

// The rows of `keys` that have no NULL.
void RowsWithoutNull(const Batch& keys, std::vector<RowIndex>& rows);

}  // namespace millrace
