#pragma once

#include <optional>

#include "common/rows/sort_key.h"
#include "taskmanager/operators/aggregates/aggregator.h"
#include "taskmanager/operators/aggregates/windows.h"

// The messages of proto/operators/aggregates.proto as plain values, and the operators that run them.
namespace millrace::aggregates {

struct AggregatePlan {
  std::vector<int> keys;
  std::vector<Call> calls;
  bool reads_partials = false;  // The input's last column comes from a local phase.
  std::optional<WindowPlan> window;
};

struct Bound {
  enum class Kind : uint8_t { kUnbounded, kPreceding, kCurrentRow, kFollowing };
  Kind kind = Kind::kUnbounded;
  ExprPtr offset;
};

// The calls of an OVER clause that share a frame.
struct FramePlan {
  bool rows = false;
  Bound lower;
  Bound upper;
  std::vector<Call> calls;
  std::vector<size_t> outputs;  // For each call, its place among all the results.

  Removal removal() const { return lower.kind == Bound::Kind::kUnbounded ? Removal::kNone : Removal::kOldest; }
};

// A call that needs no frame: a rank, LAG or LEAD.
struct PositionCall {
  Call call;
  size_t output;
};

struct OverPlan {
  std::vector<int> partition_keys;
  std::vector<SortColumn> order;
  std::vector<FramePlan> frames;
  std::vector<PositionCall> position_calls;
  size_t results = 0;
};

std::unique_ptr<Operator> MakeLocalAggregate(const AggregatePlan& plan, OperatorContext& context);
std::unique_ptr<Operator> MakeGroupAggregate(const AggregatePlan& plan, OperatorContext& context);
std::unique_ptr<Operator> MakeWindowAggregate(const AggregatePlan& plan, OperatorContext& context);
std::unique_ptr<Operator> MakeSessionAggregate(const AggregatePlan& plan, OperatorContext& context);

std::unique_ptr<Operator> MakeExpand(const std::vector<std::vector<ExprPtr>>& projections, OperatorContext& context);
std::unique_ptr<Operator> MakeWindowTable(const WindowPlan& window, OperatorContext& context);
std::unique_ptr<Operator> MakeSessionTable(const WindowPlan& window, const std::vector<int>& keys,
                                           OperatorContext& context);

std::unique_ptr<Operator> MakeEventTimeOver(const OverPlan& plan, OperatorContext& context);
std::unique_ptr<Operator> MakeProcessingTimeOver(const OverPlan& plan, OperatorContext& context);
std::unique_ptr<Operator> MakeBatchOver(const OverPlan& plan, OperatorContext& context);
std::unique_ptr<Operator> MakeUpdatingOver(const OverPlan& plan, OperatorContext& context);

}  // namespace millrace::aggregates
