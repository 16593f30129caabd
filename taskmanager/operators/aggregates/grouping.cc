#include "taskmanager/operators/aggregates/grouping.h"

namespace millrace::aggregates {
namespace {

std::vector<int> Joined(std::vector<int> first, const std::vector<int>& second) {
  for (const int column : second) first.push_back(column);
  return first;
}

}  // namespace

Grouping::Grouping(const AggregatePlan& plan, const OperatorContext& context, const std::vector<int>& further_keys)
    : key_columns_(Joined(plan.keys, further_keys)),
      encoder_(TypesAt(context.input_schema(0), key_columns_), plan.keys.size()),
      aggregator_(plan.calls, context.input_schema(0), RemovalOf(context)),
      reads_partials_(plan.reads_partials) {}

const Keys& Grouping::Load(const Batch& batch) {
  aggregator_.Load(batch);
  changes_ = batch.changes ? batch.changes->values<Change>() : nullptr;
  partials_ = reads_partials_ ? batch.columns.back().get() : nullptr;
  encoder_.Encode(PickColumns(batch, key_columns_), batch.rows, keys_);
  return keys_;
}

void Grouping::Apply(Steps steps, KeyedState* state) {
  partials_ == nullptr ? void(aggregator_.Run(steps, state)) : aggregator_.RunWithPartials(steps, *partials_, state);
}

void Grouping::ApplyRows(RowIndices rows, KeyedState& state) {
  some_keys_.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) some_keys_[i] = keys_[rows[i]];
  ApplyRows(rows, some_keys_, state);
}

void Grouping::ApplyRows(RowIndices rows, std::span<const Key> keys, KeyedState& state) {
  state.FindOrInsert(keys, entries_);
  steps_.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) steps_[i] = StepFor(rows[i], {state.Edit(entries_[i]), entries_[i]});
  Apply(steps_, &state);
}

void Grouping::ApplyAll(KeyedState& state) {
  state.FindOrInsert(keys_, entries_);
  steps_.resize(keys_.size());
  for (RowIndex row = 0; row < steps_.size(); ++row)
    steps_[row] = StepFor(row, {state.Edit(entries_[row]), entries_[row]});
  Apply(steps_, &state);
}

Batch Grouping::Read(std::span<const char* const> keys, std::span<const Group> groups) {
  Batch batch{groups.size(), key_codec().Decode(keys)};
  for (ColumnPtr& results : aggregator_.Read(groups)) batch.columns.push_back(std::move(results));
  return batch;
}

Batch Grouping::Read(std::span<Entry* const> entries) {
  std::vector<const char*> keys(entries.size());
  std::vector<Group> groups(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    keys[i] = entries[i]->key().bytes.data();
    groups[i] = GroupOf(entries[i]);
  }
  return Read(keys, groups);
}

}  // namespace millrace::aggregates
