#pragma once

#include "common/aggregates/aggregate_function.h"
#include "common/rows/sort_key.h"
#include "taskmanager/operators/operator.h"

// The messages of proto/operators/ordering.proto as plain values, and the operators that carry them out.
namespace millrace::ordering {

enum class RankFunction : uint8_t { kRowNumber, kRank, kDenseRank };

struct RankPlan {
  std::vector<int> keys;
  std::vector<SortColumn> order;
  RankFunction function = RankFunction::kRowNumber;
  int64_t first_rank = 1;
  int64_t last_rank = 1;
  int last_rank_column = -1;
  int window_end = -1;
  bool window_in_local_time = false;
  bool window_in_processing_time = false;
  bool emit_rank = false;
  bool latest_wins_ties = false;
  bool every_version = false;
  bool emit_update_before = true;
};

struct PatternPlan {
  enum class Function : uint8_t {
    kLast,
    kFirst,
    kPrev,
    kCount,
    kSum,
    kAvg,
    kMin,
    kMax,
    kClassifier,
    kRowtime,
    kProctime,
    kOtherAggregate
  };
  enum class Skip : uint8_t { kToNextRow, kPastLastRow, kToFirst, kToLast };
  static constexpr int64_t kNoLimit = INT64_MAX;

  struct Reference {
    Function function;
    std::vector<int> terms;  // Those of its variables, rising.
    ExprPtr argument;
    int64_t offset;
    Type type;
    AggregateFunction aggregate;
  };
  struct Term {
    std::string name;
    ExprPtr condition;
    int64_t min;
    int64_t max;
    bool reluctant;

    // A greedy term lets no row that it could take go to the next one. As in Flink, `?` is not greedy.
    bool is_greedy() const { return !reluctant && min != max && max != 1; }
  };

  std::vector<int> keys;
  std::vector<SortColumn> order;
  bool by_event_time = false;
  std::vector<Term> terms;
  std::vector<Reference> references;
  std::vector<ExprPtr> measures;
  Skip skip = Skip::kToNextRow;
  std::vector<int> skip_terms;
  int64_t within_ms = 0;
};

std::unique_ptr<Operator> MakeTopN(RankPlan plan, OperatorContext& context);
// The first row of each key by the plan's order, over a stream of inserts.
std::unique_ptr<Operator> MakeBestRow(RankPlan plan, OperatorContext& context);
// The same by event time, emitted once.
std::unique_ptr<Operator> MakeFirstRowOnTime(RankPlan plan, OperatorContext& context);

std::unique_ptr<Operator> MakeSort(std::vector<SortColumn> order, OperatorContext& context);
std::unique_ptr<Operator> MakeEventTimeSort(std::vector<SortColumn> order, OperatorContext& context);
std::unique_ptr<Operator> MakeLimit(int64_t offset, int64_t count, OperatorContext& context);

std::unique_ptr<Operator> MakeNormalize(std::vector<int> keys, bool every_version, OperatorContext& context);
std::unique_ptr<Operator> MakeNetChanges(std::vector<int> keys, OperatorContext& context);
std::unique_ptr<Operator> MakeRememberColumns(std::vector<int> keys, std::vector<int> remembered,
                                              OperatorContext& context);

std::unique_ptr<Operator> MakeMatchRecognize(PatternPlan plan, OperatorContext& context);

}  // namespace millrace::ordering
