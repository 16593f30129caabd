#pragma once

#include "taskmanager/operators/aggregates/plans.h"

namespace millrace::aggregates {

// What the operators for GROUP BY share: the way from a batch to its groups, and from groups to a batch.
class Grouping {
 public:
  // `further_keys` tell groups apart too, but the input was not shuffled by them.
  Grouping(const AggregatePlan& plan, const OperatorContext& context, const std::vector<int>& further_keys = {});

  Aggregator& aggregator() { return aggregator_; }
  const RowCodec& key_codec() const { return encoder_.codec(); }

  // The batch that the next steps name.
  const Keys& Load(const Batch& batch);
  Step StepFor(RowIndex row, Group group) const {
    return {group, row, changes_ != nullptr && IsRetraction(changes_[row]) ? Step::kRemove : Step::kAdd};
  }
  void Apply(Steps steps, KeyedState* state);
  // Applies these rows, or all, to their groups in `state`.
  void ApplyRows(RowIndices rows, KeyedState& state);
  void ApplyRows(RowIndices rows, std::span<const Key> keys, KeyedState& state);
  void ApplyAll(KeyedState& state);

  // The keys and then the results, for at least one group.
  Batch Read(std::span<const char* const> keys, std::span<const Group> groups);
  Batch Read(std::span<Entry* const> entries);

 private:
  std::vector<int> key_columns_;
  KeyEncoder encoder_;
  Aggregator aggregator_;
  bool reads_partials_;

  Keys keys_;
  const Change* changes_ = nullptr;
  const Column* partials_ = nullptr;
  std::vector<Key> some_keys_;
  std::vector<Entry*> entries_;
  std::vector<Step> steps_;
};

// For reading only.
inline Group GroupOf(Entry* entry) { return {const_cast<char*>(entry->data()), entry}; }

}  // namespace millrace::aggregates
