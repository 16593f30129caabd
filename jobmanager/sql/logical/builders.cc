#include "jobmanager/sql/logical/builders.h"

#include <algorithm>
#include <unordered_map>

#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "jobmanager/sql/logical/algebra.h"

namespace millrace::logical {
namespace {

constexpr size_t kMaxGroupingSets = 4096;
// How many windows may overlap at one instant.
constexpr int64_t kMaxOverlappingWindows = 10'000'000;

Schema Named(const std::vector<std::string>& names) {
  Schema schema;
  for (const std::string& name : names) schema.push_back({name, Type()});
  return schema;
}

// The columns of a projection, in which each expression is computed once. Two calls of RAND() stay two.
class Projection {
 public:
  int ColumnFor(const ExprPtr& expr) {
    const uint64_t hash = HashExpr(*expr);
    const auto [first, last] = by_hash_.equal_range(hash);
    for (auto known = first; known != last; ++known) {
      if (SameExpr(*columns_[known->second], *expr)) return known->second;
    }
    const auto column = static_cast<int>(columns_.size());
    columns_.push_back(expr);
    if (IsDeterministic(*expr)) by_hash_.emplace(hash, column);
    return column;
  }
  const Exprs& columns() const { return columns_; }

 private:
  Exprs columns_;
  std::unordered_multimap<uint64_t, int> by_hash_;
};

// Has `projection` compute the calls' arguments and filters.
void MoveArguments(std::vector<AggregateCall>& calls, Projection& projection) {
  for (AggregateCall& call : calls) {
    for (ExprPtr& arg : call.args) {
      if (call.filter && CanFail(*arg)) arg = BindCall("CASE", {call.filter, arg, NullLiteral(arg->type)});
      arg = ColumnRef(projection.ColumnFor(arg), arg->type);
    }
    if (call.filter) call.filter = ColumnRef(projection.ColumnFor(call.filter), call.filter->type);
  }
}

ExprPtr GroupingId(const std::vector<int>& arguments, const std::vector<int>& set) {
  uint64_t bits = 0;
  for (const int key : arguments) bits = bits << 1 | (Has(set, key) ? 0 : 1);
  return Int64Literal(Type::BigInt(), static_cast<int64_t>(bits));
}

// Repeats each row for each set. Adds to the input's columns: the keys, the grouping ids, then the set's number.
RelPtr ExpandSets(RelPtr input, const std::vector<int>& keys, const Grouping& grouping, Position at) {
  ExpandOp expand;
  for (const std::vector<int>& set : grouping.sets) {
    Exprs columns = RefsTo(input->schema);
    for (size_t i = 0; i < keys.size(); ++i) {
      const ExprPtr key = input->Ref(keys[i]);
      columns.push_back(Has(set, static_cast<int>(i)) ? key : NullLiteral(key->type));
    }
    for (const std::vector<int>& arguments : grouping.grouping_ids) columns.push_back(GroupingId(arguments, set));
    columns.push_back(Int64Literal(Type::Int(), static_cast<int64_t>(expand.projections.size())));
    expand.projections.push_back(std::move(columns));
  }
  return Build(std::move(expand), {std::move(input)}, at);
}

RelPtr UnionAll(const Rels& inputs, Position at) {
  Rels branches;
  for (const RelPtr& input : inputs) {
    if (input->As<UnionOp>()) {
      branches.insert(branches.end(), input->inputs.begin(), input->inputs.end());
    } else {
      branches.push_back(input);
    }
  }
  return Build(UnionOp{}, std::move(branches), at);
}

// INTERSECT or EXCEPT, as a semi or anti join in which NULLs are equal.
RelPtr FilterByOther(SetOperation operation, const RelPtr& left, const RelPtr& right, Position at) {
  Exprs equal;
  for (int i = 0; i < left->width(); ++i) {
    equal.push_back(RawCall("IS NOT DISTINCT FROM", Type::Boolean().NotNull(),
                            {left->Ref(i), ShiftColumns(right->Ref(i), left->width())}));
  }
  const JoinKind kind = operation == SetOperation::kIntersect ? JoinKind::kSemi : JoinKind::kAnti;
  return MakeJoin(MakeDistinct(left, at), right, {.kind = kind, .condition = AllOf(std::move(equal))}, at);
}

// INTERSECT ALL or EXCEPT ALL, by counting each row on both sides.
RelPtr CountAndReplicate(SetOperation operation, const RelPtr& left, const RelPtr& right, Position at) {
  const int width = left->width();
  const auto marked = [&](const RelPtr& side, bool is_left) {
    Exprs columns = RefsTo(side->schema);
    columns.push_back(BooleanLiteral(is_left));
    columns.push_back(BooleanLiteral(!is_left));
    return Projected(side, std::move(columns), at);
  };
  const RelPtr both = UnionAll({marked(left, true), marked(right, false)}, at);
  const AggregateOp count{.keys = FirstPositions(width),
                          .calls = {{.function = CountFunction(), .filter = both->Ref(width)},
                                    {.function = CountFunction(), .filter = both->Ref(width + 1)}}};
  const RelPtr counted = Build(count, {both}, at);
  Exprs columns = RefsTo(counted->schema);
  const ExprPtr copies =
      BindCall(operation == SetOperation::kIntersect ? "LEAST" : "-", {columns[width], columns[width + 1]});
  columns.resize(width);
  columns.push_back(copies);
  return Picked(Build(ReplicateOp{width}, {Projected(counted, std::move(columns), at)}, at), FirstPositions(width), at);
}

void CheckShape(const WindowShape& shape, Position at) {
  using Kind = WindowShape::Kind;
  if (shape.size_ms <= 0) {
    Refuse(at, "a window's {} must be positive", shape.kind == Kind::kSession ? "gap" : "size");
  }
  if (shape.kind != Kind::kHop && shape.kind != Kind::kCumulate) return;
  const char* step = shape.kind == Kind::kHop ? "slide" : "step";
  if (shape.slide_ms <= 0) Refuse(at, "a window's {} must be positive", step);
  if (shape.kind == Kind::kCumulate && shape.size_ms % shape.slide_ms != 0) {
    Refuse(at, "the size of a CUMULATE window, {} ms, must be a multiple of its step, {} ms", shape.size_ms,
           shape.slide_ms);
  }
  if (shape.size_ms / shape.slide_ms > kMaxOverlappingWindows) {
    Refuse(at, "each row would be in more than {} windows; use a longer {}", kMaxOverlappingWindows, step);
  }
}

}  // namespace

RelPtr MakeScan(ScanOp scan, const std::vector<std::string>& names, Position at) {
  return Build({.op = std::move(scan), .schema = Named(names), .at = at});
}

RelPtr MakeValues(Schema schema, std::vector<std::vector<ExprPtr>> rows, Position at) {
  return Build({.op = ValuesOp{std::move(rows)}, .schema = std::move(schema), .at = at});
}

RelPtr MakeFilter(RelPtr input, ExprPtr condition, Position at) {
  return Build(FilterOp{std::move(condition)}, {std::move(input)}, at);
}

RelPtr MakeProject(RelPtr input, std::vector<ExprPtr> columns, const std::vector<std::string>& names, Position at) {
  return Build({.op = ProjectOp{std::move(columns)}, .inputs = {std::move(input)}, .schema = Named(names), .at = at});
}

RelPtr MakeJoin(RelPtr left, RelPtr right, JoinOp join, Position at) {
  return Build(std::move(join), {std::move(left), std::move(right)}, at);
}

RelPtr MakeLateral(RelPtr input, LateralOp lateral, Position at) {
  return Build(std::move(lateral), {std::move(input)}, at);
}

RelPtr MakeAggregate(RelPtr input, Grouping grouping, Position at) {
  if (grouping.sets.size() > kMaxGroupingSets) Refuse(at, "GROUP BY has more than {} grouping sets", kMaxGroupingSets);
  AggregateOp aggregate{.calls = std::move(grouping.calls), .ttl_ms = grouping.ttl_ms};
  Projection projection;
  for (const ExprPtr& key : grouping.keys) aggregate.keys.push_back(projection.ColumnFor(key));
  MoveArguments(aggregate.calls, projection);
  input = Projected(std::move(input), projection.columns(), at);

  if (grouping.sets.empty()) {
    RelPtr plain = Build(std::move(aggregate), {std::move(input)}, at);
    Exprs columns = RefsTo(plain->schema);
    columns.insert(columns.end(), grouping.grouping_ids.size(), Int64Literal(Type::BigInt(), 0));
    return Projected(std::move(plain), std::move(columns), at);
  }

  const RelPtr expanded = ExpandSets(input, aggregate.keys, grouping, at);
  aggregate.keys.clear();
  for (int i = input->width(); i < expanded->width(); ++i) aggregate.keys.push_back(i);
  const auto first_call = static_cast<int>(aggregate.keys.size());
  const RelPtr grouped = Build(std::move(aggregate), {expanded}, at);
  const auto first_id = static_cast<int>(grouping.keys.size());
  std::vector<int> output = FirstPositions(first_id);
  for (int i = first_call; i < grouped->width(); ++i) output.push_back(i);
  for (int i = first_id; i < first_call - 1; ++i) output.push_back(i);
  return Picked(grouped, output, at);
}

RelPtr MakeDistinct(RelPtr input, Position at) {
  AggregateOp distinct{.keys = FirstPositions(input->width())};
  return Build(std::move(distinct), {std::move(input)}, at);
}

RelPtr MakeOver(RelPtr input, const std::vector<ExprPtr>& partition, const std::vector<OrderKey>& order, Frame frame,
                std::vector<AggregateCall> calls, Position at) {
  OverOp over{.frame = std::move(frame), .calls = std::move(calls)};
  Projection projection;
  for (const ExprPtr& column : RefsTo(input->schema)) projection.ColumnFor(column);
  for (const ExprPtr& key : partition) over.partition.push_back(projection.ColumnFor(key));
  for (const OrderKey& key : order) {
    over.order.push_back({projection.ColumnFor(key.value), key.descending, key.nulls_first});
  }
  MoveArguments(over.calls, projection);

  std::vector<int> output = FirstPositions(input->width());
  for (size_t i = 0; i < over.calls.size(); ++i) output.push_back(static_cast<int>(projection.columns().size() + i));
  return Picked(Build(std::move(over), {Projected(std::move(input), projection.columns(), at)}, at), output, at);
}

RelPtr MakeWindow(RelPtr input, WindowOp window, Position at) {
  CheckShape(window.shape, at);
  const Field& time = input->schema[window.time];
  if (!time.type.IsTimestamp()) {
    Refuse(at, "a window needs a TIMESTAMP or TIMESTAMP_LTZ column, but '{}' is {}", time.name, time.type.ToString());
  }
  return Build(std::move(window), {std::move(input)}, at);
}

RelPtr MakeSort(RelPtr input, SortOp sort, Position at) { return Build(std::move(sort), {std::move(input)}, at); }

RelPtr MakeSetOperation(SetOperation operation, bool all, std::vector<RelPtr> inputs, Position at) {
  if (operation == SetOperation::kUnion) {
    RelPtr united = UnionAll(inputs, at);
    return all ? united : MakeDistinct(std::move(united), at);
  }
  RelPtr result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    result = (all ? CountAndReplicate : FilterByOther)(operation, result, inputs[i], at);
  }
  return result;
}

RelPtr MakeMatch(RelPtr input, MatchOp match, Schema output, Position at) {
  return Build({.op = std::move(match), .inputs = {std::move(input)}, .schema = std::move(output), .at = at});
}

}  // namespace millrace::logical
