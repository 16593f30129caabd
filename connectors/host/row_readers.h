#pragma once

#include "connectors/host/row_assembler.h"
#include "connectors/host/table_source.h"

namespace millrace {

// What the readers of one scan share. It outlives them.
struct OpenScan {
  std::shared_ptr<const CheckedTable> table;
  TableUse use;
  HostContext& context;
  RowAssembler& assembler;
  size_t merged_rows;  // Reads that have piled up become one batch of up to this many rows.
};

// As MakeTableSource, with one batch and one position for each Read of the connector.
std::unique_ptr<TableSource> MakeUnmergedTableSource(const proto::Scan& scan, HostContext& context);

// For a source that never blocks: reads on the caller's thread.
std::unique_ptr<SplitReader> ReadInPlace(const OpenScan& scan, const sdk::Split& split, const std::string& position);
// Reads a little ahead on another thread.
std::unique_ptr<SplitReader> ReadInBackground(const OpenScan& scan, const sdk::Split& split,
                                              const std::string& position);
// For a push source: reads its journal, and starts the listener that fills it, unless an earlier attempt has.
std::unique_ptr<SplitReader> ReadFromJournal(const OpenScan& scan, const sdk::Split& split,
                                             const std::string& position);

}  // namespace millrace
