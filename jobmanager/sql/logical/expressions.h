#pragma once

#include "common/expressions/expr.h"

// What planning does with expressions.
namespace millrace::logical {

using Exprs = std::vector<ExprPtr>;

// The terms of an AND, in order and without TRUE. nullptr has none.
Exprs Conjuncts(const ExprPtr& condition);
// nullptr for no terms.
ExprPtr AllOf(Exprs terms);
// Moves the terms that can fail behind the others, which may guard them.
void PutSafeFirst(Exprs& terms);

// A reference to each column.
Exprs RefsTo(const Schema& schema);
// 0 up to but not including `count`.
std::vector<int> FirstPositions(int count);
bool Has(const std::vector<int>& positions, int position);
// The position of an equal expression in `exprs`, to which `expr` is added if there is none.
int FindOrAdd(Exprs& exprs, const ExprPtr& expr);
bool HasExpr(const Exprs& exprs, const Expr& expr);

bool ReadsOnly(const Expr& expr, const std::function<bool(int)>& allowed);
// Whether every column that it reads is from `begin` up to but not including `end`.
bool ReadsOnly(const Expr& expr, int begin, int end);
bool ReadsNothing(const Expr& expr);
bool Calls(const Expr& expr, std::string_view function);

ExprPtr MoveColumns(const ExprPtr& expr, const std::function<int(int)>& move);
ExprPtr ShiftColumns(const ExprPtr& expr, int by);
// `expr` with each column replaced by what computes it. nullptr where that would evaluate something non-deterministic
// again, or make the expression much larger.
ExprPtr Inline(const ExprPtr& expr, const Exprs& columns);

}  // namespace millrace::logical
