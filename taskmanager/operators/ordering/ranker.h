#pragma once

#include "taskmanager/operators/ordering/plans.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {

// Keeps each key's rows in the order of their ranks, and works out how the wanted ranks change.
class Ranker {
 public:
  // Over inserts, what a row must meet to get a wanted rank.
  struct Bar {
    uint64_t worst_prefix;
    int64_t last_rank;
  };

  virtual ~Ranker() = default;

  virtual Slices<KeyedState> slices() const = 0;
  // A number for each row that never falls along the plan's order.
  virtual void FindPrefixes(const Batch& batch, std::vector<uint64_t>& prefixes) = 0;
  // Worth calling a few entries ahead.
  virtual void Prefetch(const Entry* entry) const = 0;
  // For the key of that row, which may be new.
  virtual Bar BarOf(KeyedState& state, Entry* entry, const Batch& batch, RowIndex row) = 0;

  // The rows that Apply names. Both must outlive those calls.
  virtual void Receive(const Batch& batch, const EncodedRows& rows) = 0;
  // Some rows of one key, at least one.
  virtual void Apply(KeyedState& state, Entry* entry, size_t begin, size_t end) = 0;
  // Adds the wanted rows as inserts.
  virtual void ListFinal(const Entry* entry, RowWriter& output) = 0;
};

// Changes go to `output`, if it is given.
std::unique_ptr<Ranker> MakeTreeRanking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms,
                                        RowWriter* output);
// The same for a few row numbers over inserts, in less time and memory; nullptr for any other plan.
std::unique_ptr<Ranker> MakeShortRanking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms,
                                         RowWriter* output);

// Whether a change is told as that of the row at a rank, and not as rows that come and go.
inline bool ChangesByPlace(const RankPlan& plan) {
  const bool one_rank = plan.first_rank == plan.last_rank && plan.last_rank_column < 0;
  return plan.function == RankFunction::kRowNumber && (plan.emit_rank || one_rank);
}

}  // namespace millrace::ordering
