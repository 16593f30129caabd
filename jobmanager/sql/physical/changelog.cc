#include "jobmanager/sql/physical/changelog.h"

#include <algorithm>

#include "common/functions/analysis.h"
#include "proto/table.pb.h"

namespace millrace::physical {
namespace {

using logical::Rel;

bool SameSet(const std::vector<int>& a, const std::vector<int>& b) {
  const auto within = [](const std::vector<int>& some, const std::vector<int>& all) {
    return std::ranges::all_of(some, [&](int column) { return logical::Has(all, column); });
  };
  return within(a, b) && within(b, a);
}

bool KeepsValuesApart(const Type& from, const Type& to) {
  if (from.IsInteger())
    return (to.IsInteger() && to.id() >= from.id()) || (to.id() == TypeId::kVarchar && to.length() >= 20);
  if (from.IsText()) return to.id() == TypeId::kVarchar && to.length() >= from.length();
  return from.id() == to.id() && !from.IsNested() && from.scale() == to.scale() && to.precision() >= from.precision();
}

// The expression beneath any calls that map different values to different values.
const Expr& Unwrapped(const Expr& expr) {
  const bool wraps =
      expr.IsCall("REQUIRE NOT NULL") || (expr.IsCall("CAST") && KeepsValuesApart(expr.args[0]->type, expr.type));
  return wraps ? Unwrapped(*expr.args[0]) : expr;
}

// The columns beneath `computed` that tell rows apart exactly as its `columns` do.
std::optional<std::vector<int>> Sources(const logical::Exprs& computed, const std::vector<int>& columns) {
  std::vector<int> sources;
  for (const int column : columns) {
    const Expr& value = Unwrapped(*computed[column]);
    if (value.IsColumn()) {
      sources.push_back(value.column);
    } else if (!value.IsLiteral()) {
      return std::nullopt;
    }
  }
  return sources;
}

bool IsPrimaryKey(const logical::ScanOp& scan, const std::vector<int>& columns) {
  std::vector<int> key;
  for (const std::string& name : scan.table->primary_key()) key.push_back(FindField(*scan.pruned, name));
  const std::optional<std::vector<int>> sources = Sources(scan.columns, columns);
  return !key.empty() && sources && SameSet(*sources, key);
}

}  // namespace

bool IsUpsertKey(const Rel& rel, const std::vector<int>& columns, bool alone) {
  if (const auto* scan = rel.As<logical::ScanOp>()) return IsPrimaryKey(*scan, columns);
  if (const auto* normalize = rel.As<logical::NormalizeOp>()) return SameSet(columns, normalize->keys);
  if (const auto* aggregate = rel.As<logical::AggregateOp>()) {
    return SameSet(columns, logical::FirstPositions(static_cast<int>(aggregate->keys.size())));
  }
  if (const auto* top = rel.As<logical::TopNOp>()) {
    std::vector<int> key = top->partition;
    if (top->ranked) key.push_back(rel.width() - 1);
    return top->function == AggregateId::kRowNumber && (top->ranked || top->first == top->last) &&
           SameSet(columns, key);
  }
  // For another query's sake, retractions may be shuffled to remember what such an expression gave.
  if (!alone && AnyExpr(rel, [](const Expr& expr) { return !IsDeterministic(expr); })) return false;
  if (const auto* project = rel.As<logical::ProjectOp>()) {
    const std::optional<std::vector<int>> sources = Sources(project->columns, columns);
    return sources && IsUpsertKey(*rel.inputs[0], *sources, alone);
  }
  // If a filter on other columns drops the new row, only -U says that the old one is gone.
  const auto* filter = rel.As<logical::FilterOp>();
  return filter && logical::ReadsOnly(*filter->condition, [&](int column) { return logical::Has(columns, column); }) &&
         IsUpsertKey(*rel.inputs[0], columns, alone);
}

std::unordered_set<const Rel*> FindRetracting(const logical::Rels& roots, const std::vector<bool>& takes_upserts) {
  std::unordered_set<const Rel*> retracting;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (!takes_upserts[i]) retracting.insert(roots[i].get());
  }
  const logical::Rels nodes = logical::BottomUp(roots);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Rel& rel = **node;
    const bool passes_on = rel.As<logical::ProjectOp>() || rel.As<logical::UnionOp>();
    if (rel.As<logical::NormalizeOp>() || (passes_on && !retracting.contains(&rel))) continue;
    const auto* join = rel.As<logical::KeyedJoinOp>();
    const size_t count = join && join->method == logical::KeyedJoinOp::Method::kTemporal ? 1 : rel.inputs.size();
    for (size_t i = 0; i < count; ++i) retracting.insert(rel.inputs[i].get());
  }
  return retracting;
}

}  // namespace millrace::physical
