#include <unordered_set>

#include "common/functions/bind.h"
#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using BoundKind = logical::FrameBound::Kind;
using Order = std::vector<logical::OrderKey>;

// The calls that share a window.
struct Group {
  ast::Window window;
  ast::Expressions calls;
};

bool IsNegative(const Expr& literal) {
  if (literal.type.IsFloating()) return literal.literal->values<double>()[0] < 0;
  return literal.type.id() == TypeId::kDecimal ? literal.literal->values<Int128>()[0] < 0 : *AsInt64(literal) < 0;
}

void CheckRangeOffset(const Type& offset, const Order& order, Position at) {
  if (order.size() != 1) Refuse(at, "a RANGE with an offset needs exactly one ORDER BY key");
  const Type& key = order[0].value->type;
  const bool temporal = key.IsTimestamp() || key.id() == TypeId::kDate || key.id() == TypeId::kTime;
  if (!(key.IsNumeric() && offset.IsNumeric()) && !(temporal && offset.IsInterval())) {
    Refuse(at, "a RANGE over {} cannot have an offset of {}: numbers take a number, and times an INTERVAL",
           key.WithNullable(true).ToString(), offset.WithNullable(true).ToString());
  }
}

logical::FrameBound BindBound(Block& block, const ast::FrameBound& bound, bool rows, const Order& order) {
  const auto kind = static_cast<BoundKind>(bound.kind);
  if (bound.offset == nullptr) return {kind, nullptr};
  const Position at = bound.offset->at;
  const ExprPtr offset = BindConstant(block, *bound.offset, "a frame's offset");
  if (rows && !offset->type.IsInteger()) Refuse(at, "the offset of a ROWS frame must be a whole number");
  if (!rows) CheckRangeOffset(offset->type, order, at);
  if (IsNegative(*offset)) Refuse(at, "a frame's offset cannot be negative");
  return {kind, offset};
}

logical::Frame BindFrame(Block& block, const ast::Window& window, const Order& order) {
  if (!window.frame)
    return {.upper = {order.empty() ? BoundKind::kUnboundedFollowing : BoundKind::kCurrentRow, nullptr}};
  const bool rows = window.frame->rows;
  return {rows, BindBound(block, window.frame->lower, rows, order), BindBound(block, window.frame->upper, rows, order)};
}

void CheckWindowFor(const Expression& call, AggregateId function, const ast::Window& window) {
  if (!IsWindowOnly(function)) return;
  if (window.frame) Refuse(call.at, "{} takes no ROWS or RANGE", call.name);
  if (window.order.empty() && function <= AggregateId::kDenseRank) {
    Refuse(call.at, "{} needs an ORDER BY in its window", call.name);
  }
}

void BindGroup(Block& block, const Group& group) {
  block.clause = "a window";
  const Exprs partition = BindExpressions(block, group.window.partition);
  const Order order = BindOrderKeys(block, group.window.order);
  logical::Frame frame = BindFrame(block, group.window, order);
  std::vector<logical::AggregateCall> calls;
  for (const Expression* call : group.calls) {
    calls.push_back(BindAggregateCall(block, *call, false));
    CheckWindowFor(*call, calls.back().function.id, group.window);
  }
  int column = block.rel->width();
  block.rel = logical::MakeOver(block.rel, partition, order, std::move(frame), std::move(calls), group.calls[0]->at);
  for (const Expression* call : group.calls) block.computed[Identify(block, *call)] = block.rel->Ref(column++);
}

}  // namespace

bool IsOverCall(const Expression& node) { return node.clauses != nullptr && node.clauses->over; }

void BindOverCalls(Block& block, const ast::Expressions& outputs) {
  std::vector<Group> groups;
  std::unordered_map<int, size_t> group_of_window;
  std::unordered_set<int> seen;
  for (const Expression* output : outputs) {
    Walk(block, *output, [&](const Expression& node) {
      if (!IsOverCall(node)) return true;
      if (!seen.insert(Identify(block, node)).second) return false;
      ast::Window window = ResolveWindow(block, *node.clauses->over);
      const auto [entry, added] = group_of_window.emplace(IdentifyWindow(block, window), groups.size());
      if (added) groups.push_back({std::move(window)});
      groups[entry->second].calls.push_back(&node);
      return false;
    });
  }
  for (const Group& group : groups) BindGroup(block, group);
}

}  // namespace millrace::sql
