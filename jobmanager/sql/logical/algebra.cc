#include "jobmanager/sql/logical/algebra.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace millrace::logical {
namespace {

void AddBottomUp(const RelPtr& rel, std::unordered_set<const Rel*>& seen, Rels& order) {
  if (!seen.insert(rel.get()).second) return;
  for (const RelPtr& input : rel->inputs) AddBottomUp(input, seen, order);
  order.push_back(rel);
}

}  // namespace

RelPtr Build(Rel rel) {
  Derive(rel);
  return std::make_shared<const Rel>(std::move(rel));
}

RelPtr Build(Rel::Op op, Rels inputs, Position at) {
  return Build({.op = std::move(op), .inputs = std::move(inputs), .at = at});
}

RelPtr WithInputs(const Rel& rel, Rels inputs) {
  Rel copy = rel;
  copy.inputs = std::move(inputs);
  return Build(std::move(copy));
}

RelPtr WithOp(const Rel& rel, Rel::Op op) {
  Rel copy = rel;
  copy.op = std::move(op);
  return Build(std::move(copy));
}

RelPtr Filtered(RelPtr input, Exprs terms, Position at) {
  if (terms.empty()) return input;
  PutSafeFirst(terms);
  return Build(FilterOp{AllOf(std::move(terms))}, {std::move(input)}, at);
}

RelPtr Projected(RelPtr input, Exprs columns, Position at) {
  const auto is_column = [](const ExprPtr& expr, int column) { return expr->IsColumn() && expr->column == column; };
  if (std::ranges::equal(columns, FirstPositions(input->width()), is_column)) return input;
  return Build(ProjectOp{std::move(columns)}, {std::move(input)}, at);
}

RelPtr Picked(RelPtr input, const std::vector<int>& columns, Position at) {
  Exprs refs;
  for (const int column : columns) refs.push_back(input->Ref(column));
  return Projected(std::move(input), std::move(refs), at);
}

void ForEachExpr(Rel::Op& op, const std::function<void(ExprPtr&)>& visit) {
  const auto one = [&](ExprPtr& expr) {
    if (expr) visit(expr);
  };
  const auto each = [&](Exprs& exprs) { std::ranges::for_each(exprs, one); };
  const auto calls = [&](std::vector<AggregateCall>& all) {
    for (AggregateCall& call : all) {
      each(call.args);
      one(call.filter);
    }
  };
  std::visit(Overloaded{
                 [&](ValuesOp& values) { std::ranges::for_each(values.rows, each); },
                 [&](FilterOp& filter) { one(filter.condition); },
                 [&](ProjectOp& project) { each(project.columns); },
                 [&](ExpandOp& expand) { std::ranges::for_each(expand.projections, each); },
                 [&](JoinOp& join) {
                   one(join.condition);
                   one(join.not_in);
                   one(join.as_of);
                 },
                 [&](KeyedJoinOp& join) { one(join.join.condition); },
                 [&](LateralOp& lateral) { each(lateral.args); },
                 [&](AggregateOp& aggregate) { calls(aggregate.calls); },
                 [&](WindowAggregateOp& aggregate) { calls(aggregate.calls); },
                 [&](OverOp& over) {
                   calls(over.calls);
                   one(over.frame.lower.offset);
                   one(over.frame.upper.offset);
                 },
                 [](auto&) {},
             },
             op);
}

void ForEachPosition(Rel::Op& op, const std::function<void(int&)>& visit) {
  const auto one = [&](int& position) {
    if (position >= 0) visit(position);
  };
  const auto each = [&](std::vector<int>& positions) { std::ranges::for_each(positions, one); };
  const auto order = [&](std::vector<SortColumn>& columns) {
    for (SortColumn& column : columns) one(column.column);
  };
  const auto window = [&](std::optional<WindowColumns>& columns) {
    if (!columns) return;
    one(columns->start);
    one(columns->end);
  };
  const auto pair = [&](KeyedJoinOp::Pair& both) {
    one(both.left);
    one(both.right);
  };
  const auto partitioned = [&](auto& ordered) {
    each(ordered.partition);
    order(ordered.order);
  };
  std::visit(Overloaded{
                 [&](AggregateOp& aggregate) { each(aggregate.keys); },
                 [&](WindowAggregateOp& aggregate) {
                   each(aggregate.keys);
                   one(aggregate.time);
                   window(aggregate.attached);
                 },
                 [&](WindowOp& table) {
                   one(table.time);
                   each(table.partition);
                 },
                 [&](OverOp& over) { partitioned(over); },
                 [&](MatchOp& match) { partitioned(match); },
                 [&](TopNOp& top) {
                   partitioned(top);
                   window(top.window);
                 },
                 [&](SortOp& sort) { order(sort.order); },
                 [&](ReplicateOp& replicate) { one(replicate.count); },
                 [&](NormalizeOp& normalize) { each(normalize.keys); },
                 [&](KeyedJoinOp& join) {
                   std::ranges::for_each(join.keys, pair);
                   std::ranges::for_each(join.values, pair);
                   if (join.times) pair(*join.times);
                   each(join.output);
                 },
                 [](auto&) {},
             },
             op);
}

Rels BottomUp(const Rels& roots) {
  std::unordered_set<const Rel*> seen;
  Rels order;
  for (const RelPtr& root : roots) AddBottomUp(root, seen, order);
  return order;
}

Rels RewriteBottomUp(const Rels& roots, const std::function<RelPtr(const RelPtr&)>& rewrite) {
  std::unordered_map<const Rel*, RelPtr> rewritten;
  const auto all = [&](Rels rels) {
    for (RelPtr& rel : rels) rel = rewritten.at(rel.get());
    return rels;
  };
  for (const RelPtr& rel : BottomUp(roots)) {
    Rels inputs = all(rel->inputs);
    RelPtr result = rewrite(inputs == rel->inputs ? rel : WithInputs(*rel, std::move(inputs)));
    rewritten.emplace(rel.get(), std::move(result));
  }
  return all(roots);
}

bool AnyExpr(const Rel& rel, const std::function<bool(const Expr&)>& holds) {
  bool found = false;
  Rel::Op op = rel.op;
  ForEachExpr(op, [&](const ExprPtr& expr) { found = found || holds(*expr); });
  return found;
}

std::optional<WindowColumns> FindWindow(const Rel& rel, const std::vector<int>& columns) {
  for (const int start : columns) {
    const WindowRole& role = rel.windows[start];
    if (role.part != WindowRole::Part::kStart) continue;
    for (const int end : columns) {
      if (rel.windows[end].part == WindowRole::Part::kEnd && rel.windows[end].SameWindows(role)) {
        return WindowColumns{start, end, role.local_time};
      }
    }
  }
  return std::nullopt;
}

std::vector<int> JoinOutput(JoinKind kind, int left_width, int right_width) {
  const bool both_sides = kind != JoinKind::kSemi && kind != JoinKind::kAnti && kind != JoinKind::kMark;
  std::vector<int> output = FirstPositions(both_sides ? left_width + right_width : left_width);
  if (kind == JoinKind::kMark) output.push_back(left_width + right_width);
  return output;
}

}  // namespace millrace::logical
