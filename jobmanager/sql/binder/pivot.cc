#include <unordered_set>

#include "common/functions/bind.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

// Whether a row's pivot columns have the value.
ExprPtr BindMatches(Block& block, const Exprs& columns, const Expression& value) {
  const Exprs parts =
      BindExpressions(block, columns.size() > 1 && value.IsOperator("ROW") ? value.args : ast::Expressions{&value});
  if (parts.size() != columns.size())
    Refuse(value.at, "FOR has {} columns, but this value has {}", columns.size(), parts.size());
  Exprs equal;
  for (size_t i = 0; i < parts.size(); ++i)
    equal.push_back(At(value.at, [&] { return BindCall("=", {columns[i], parts[i]}); }));
  return logical::AllOf(std::move(equal));
}

}  // namespace

// Groups by every column that the clause does not mention, with one filtered call for each value and aggregate.
RelPtr BindPivot(const Context& context, const ast::From& from) {
  const ast::Pivot& pivot = *from.pivot;
  if (pivot.values.size() * pivot.aggregates.size() > kMaxColumns)
    Refuse(from.at, "PIVOT has more than {} columns", kMaxColumns);
  Block block(context, BindFrom(context, *from.left));
  block.clause = "PIVOT";
  std::unordered_set<int> mentioned;
  block.intercept = [&](const Expression& node) -> ExprPtr {
    if (node.kind == Expression::Kind::kColumn && node.level == 0) mentioned.insert(node.column);
    return nullptr;
  };
  const Exprs columns = BindExpressions(block, pivot.columns);

  logical::Grouping grouping;
  for (const ast::SelectItem& value : pivot.values) {
    const ExprPtr matches = BindMatches(block, columns, *value.value);
    for (const ast::SelectItem& aggregate : pivot.aggregates) {
      if (!IsAggregate(block, *aggregate.value)) Refuse(aggregate.value->at, "PIVOT starts with calls of aggregates");
      logical::AggregateCall& call = grouping.calls.emplace_back(BindAggregateCall(block, *aggregate.value, false));
      call.filter = call.filter ? BindCall("AND", {matches, call.filter}) : matches;
      call.name = aggregate.alias ? *value.alias + "_" + *aggregate.alias : *value.alias;
    }
  }
  std::vector<std::string> names;
  for (const Scope::Column& column : block.scope.columns().list()) {
    if (mentioned.contains(column.position)) continue;
    grouping.keys.push_back(block.rel->Ref(column.position));
    names.push_back(column.name);
  }
  const RelPtr grouped = logical::MakeAggregate(block.rel, std::move(grouping), from.at);
  return WithUniqueNames(logical::MakeProject(grouped, logical::RefsTo(grouped->schema), names, from.at));
}

}  // namespace millrace::sql
