#include "taskmanager/operators/joins/runs.h"

namespace millrace::joins {

void RunFiler::Append(ListState& state, BatchKeys& keys, const EncodedRows& encoded, RowIndices rows) {
  keys.FindOrInsert(state, rows, entries_);
  groups_.Build(entries_);
  for (size_t group = 0; group < groups_.size(); ++group) {
    RowIndices members = groups_.rows(group);
    if (rows.size() != keys.size()) {
      group_rows_.clear();
      for (const RowIndex member : members) group_rows_.push_back(rows[member]);
      members = group_rows_;
    }
    WriteRuns(encoded, members, [&](size_t size) { return state.Append(groups_.entry(group), size); });
  }
}

}  // namespace millrace::joins
