#include "jobmanager/sql/logical/expressions.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "common/functions/analysis.h"

namespace millrace::logical {
namespace {

// Inlining through a stack of views could otherwise double an expression at each.
constexpr int kMaxInlinedNodes = 1000;
constexpr int kMaxInlinedDepth = 200;

bool Fits(const Expr& expr, int depth, int64_t& nodes) {
  if (depth == 0 || --nodes < 0) return false;
  return std::ranges::all_of(expr.args, [&](const ExprPtr& arg) { return Fits(*arg, depth - 1, nodes); });
}

void AddConjuncts(const ExprPtr& condition, Exprs& terms) {
  if (condition->IsCall("AND")) {
    for (const ExprPtr& arg : condition->args) AddConjuncts(arg, terms);
  } else if (AsBoolean(*condition) != true) {
    terms.push_back(condition);
  }
}

}  // namespace

Exprs Conjuncts(const ExprPtr& condition) {
  Exprs terms;
  if (condition) AddConjuncts(condition, terms);
  return terms;
}

ExprPtr AllOf(Exprs terms) {
  if (terms.size() <= 1) return terms.empty() ? nullptr : terms[0];
  const bool nullable = std::ranges::any_of(terms, [](const ExprPtr& term) { return term->type.nullable(); });
  return RawCall("AND", Type::Boolean().WithNullable(nullable), std::move(terms));
}

void PutSafeFirst(Exprs& terms) {
  Exprs ordered;
  Exprs failing;
  for (ExprPtr& term : terms) (CanFail(*term) ? failing : ordered).push_back(std::move(term));
  ordered.insert(ordered.end(), failing.begin(), failing.end());
  terms = std::move(ordered);
}

Exprs RefsTo(const Schema& schema) {
  Exprs refs;
  for (const Field& field : schema) refs.push_back(ColumnRef(static_cast<int>(refs.size()), field.type));
  return refs;
}

std::vector<int> FirstPositions(int count) {
  std::vector<int> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

bool Has(const std::vector<int>& positions, int position) {
  return std::ranges::find(positions, position) != positions.end();
}

int FindOrAdd(Exprs& exprs, const ExprPtr& expr) {
  const auto found = std::ranges::find_if(exprs, [&](const ExprPtr& other) { return SameExpr(*other, *expr); });
  const auto position = static_cast<int>(found - exprs.begin());
  if (found == exprs.end()) exprs.push_back(expr);
  return position;
}

bool HasExpr(const Exprs& exprs, const Expr& expr) {
  return std::ranges::any_of(exprs, [&](const ExprPtr& other) { return SameExpr(*other, expr); });
}

bool ReadsOnly(const Expr& expr, const std::function<bool(int)>& allowed) {
  if (expr.IsColumn()) return allowed(expr.column);
  return std::ranges::all_of(expr.args, [&](const ExprPtr& arg) { return ReadsOnly(*arg, allowed); });
}

bool ReadsOnly(const Expr& expr, int begin, int end) {
  return ReadsOnly(expr, [&](int column) { return column >= begin && column < end; });
}

bool ReadsNothing(const Expr& expr) { return ReadsOnly(expr, 0, 0); }

bool Calls(const Expr& expr, std::string_view function) {
  return expr.IsCall(function) ||
         std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return Calls(*arg, function); });
}

ExprPtr MoveColumns(const ExprPtr& expr, const std::function<int(int)>& move) {
  return RewriteExpr(expr, [&](const ExprPtr& part) {
    return part->IsColumn() ? ColumnRef(move(part->column), part->type) : nullptr;
  });
}

ExprPtr ShiftColumns(const ExprPtr& expr, int by) {
  return MoveColumns(expr, [by](int column) { return column + by; });
}

ExprPtr Inline(const ExprPtr& expr, const Exprs& columns) {
  bool repeatable = true;
  bool renames_only = true;
  int64_t nodes = kMaxInlinedNodes;
  std::unordered_set<int> checked;
  ExprPtr inlined = RewriteExpr(expr, [&](const ExprPtr& part) -> ExprPtr {
    ++nodes;
    if (!part->IsColumn()) return nullptr;
    const ExprPtr& column = columns[part->column];
    if (repeatable && checked.insert(part->column).second) repeatable = IsDeterministic(*column);
    renames_only = renames_only && column->args.empty();
    return column;
  });
  return repeatable && (renames_only || expr->IsColumn() || Fits(*inlined, kMaxInlinedDepth, nodes)) ? inlined
                                                                                                     : nullptr;
}

}  // namespace millrace::logical
