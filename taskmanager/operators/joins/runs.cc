#include "taskmanager/operators/joins/runs.h"

namespace millrace::joins {

const std::vector<Entry*>& RunFiler::FindOrInsert(KeyedState& state, const Keys& keys, RowIndices rows) {
  if (rows.size() == keys.size()) {
    state.FindOrInsert(keys, entries_);
  } else {
    keys_.clear();
    for (const RowIndex row : rows) keys_.push_back(keys[row]);
    state.FindOrInsert(keys_, entries_);
  }
  return entries_;
}

void RunFiler::Append(ListState& state, const Keys& keys, const EncodedRows& encoded, RowIndices rows) {
  groups_.Build(FindOrInsert(state, keys, rows));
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
