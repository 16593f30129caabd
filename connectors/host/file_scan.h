#pragma once

#include "connectors/host/abi_rows.h"
#include "connectors/host/row_readers.h"

namespace millrace {

// Turns the files of an sdk::FileSource into splits, and reads those.
class FileScan {
 public:
  // `lister` is an instance of the scan's table. `filters` are conditions on the table's columns.
  FileScan(const OpenScan& scan, const Instance& lister, const std::vector<ExprPtr>& filters);

  // Leaves out the files that the filters rule out, and cuts large ones so that `readers` can share them.
  std::vector<sdk::Split> Plan(std::vector<sdk::Split> files, int readers);
  std::unique_ptr<SplitReader> Open(const sdk::Split& range, const std::string& position);

  class BlockPool;

 private:
  void Prune(std::vector<sdk::Split>& files);
  std::vector<formats::Cut> Cut(const sdk::Split& file, int64_t ranges) const;
  // The one row of bound columns that all of a file's rows share.
  Batch Describe(const sdk::Split& file);

  const OpenScan& scan_;
  const Instance& lister_;
  RowWriter writer_;
  std::vector<ExprPtr> filters_;
  std::shared_ptr<BlockPool> blocks_;
};

}  // namespace millrace
