#pragma once

#include "common/columns/batch.h"
#include "taskmanager/operators/aggregates/accumulator.h"
#include "taskmanager/operators/operator.h"
#include "taskmanager/state/state_space.h"

namespace millrace::aggregates {

class DistinctSet;

// A function over some columns of an operator's input.
struct Call {
  AggregateFunction function;
  std::vector<int> args;
  int filter = -1;
};

std::vector<Type> TypesAt(const Schema& schema, std::span<const int> positions);
// Whether the result depends on the order of a group's rows.
bool DependsOnOrder(std::span<const Call> calls);
inline Removal RemovalOf(const OperatorContext& context) {
  return context.input_updates(0) ? Removal::kAny : Removal::kNone;
}

// The accumulators of a list of calls, side by side. A group's bytes start with its number of rows, then come those of
// the accumulators that a partial result can stand for, then the others'.
class Aggregator {
 public:
  Aggregator(std::vector<Call> calls, const Schema& input, Removal removal);
  Aggregator(Aggregator&&) noexcept;
  ~Aggregator();

  size_t size() const { return size_; }
  bool has_items() const { return rows_without_items_ != INT64_MAX; }
  int64_t rows_without_items() const { return rows_without_items_; }
  static int64_t RowsIn(const char* bytes) { return millrace::Load<int64_t>(bytes); }
  // Whether every row that is added changes some result.
  bool shows_rows() const;

  // State that can hold groups.
  Slices<KeyedState> DeclareSlices(StateSpace& space, std::string name, int64_t ttl_ms = 0) const;

  // The rows that the next steps name, until the next Load or Merge.
  void Load(const Batch& batch);
  // Gives each call's results, with a row for each kRead; or nullptrs, if there was none.
  std::vector<ColumnPtr> Run(Steps steps, KeyedState* state);
  std::vector<ColumnPtr> Read(std::span<const Group> groups);
  void Merge(Mergers mergers, KeyedState* state);

  // A partial result is the first bytes of a group. The other calls, if they allow a local phase at all, do not care
  // how often a row comes; so one row can stand for all that agree on these columns.
  size_t partial_size() const { return partial_size_; }
  std::vector<int> ColumnsOutsidePartial() const;
  void AddToPartials(Steps steps);
  // Run, for the output of a local phase: a row with a partial result adds that.
  void RunWithPartials(Steps steps, const Column& partials, KeyedState* state);

 private:
  struct Part;

  void AddPart(Call call, const Schema& input, Removal removal);
  void LoadArguments(Part& part, const Batch& batch);
  void RunOutsidePartial(Steps steps, KeyedState* state);
  std::vector<ColumnPtr> TakeResults();

  std::vector<Part> parts_;      // The first one counts rows.
  std::vector<size_t> outputs_;  // Each call's part.
  std::vector<std::unique_ptr<DistinctSet>> sets_;
  size_t partial_size_ = 0;
  size_t size_ = 0;
  int64_t rows_without_items_ = INT64_MAX;
  std::vector<uint8_t> ones_;
  std::vector<Step> steps_;
  std::vector<Merger> mergers_;
};

// A key that belongs to this key group, whatever its bytes are.
inline Key KeyInGroup(int key_group, std::string_view bytes) {
  return {bytes, ExtendHash(static_cast<uint64_t>(key_group) << (64 - kKeyGroupBits), HashBytes(bytes))};
}
inline KeyGroupRange KeyGroupsOf(const OperatorContext& context) {
  return KeyGroupRange::Of(context.info().subtask, context.info().parallelism);
}

// Groups that last for part of one call of an operator.
class ScratchGroups {
 public:
  ScratchGroups(const Aggregator& aggregator, OperatorContext& context, std::string name);

  // Empty groups. They must be released before the call returns.
  std::span<const Group> Make(size_t count);
  void Release();
  KeyedState* state() const { return state_; }

 private:
  size_t size_;
  int key_group_;
  KeyedState* state_ = nullptr;  // Only where there are items.
  std::vector<char> bytes_;
  std::vector<Group> groups_;
};

}  // namespace millrace::aggregates
