#pragma once

#include <string>
#include <vector>

#include "common/expressions/expr.h"

// What a planner needs to know of a bound expression. Each looks at the whole tree.
namespace millrace {

// False where the same row may give another value: RAND, UUID, the clocks, CURRENT_WATERMARK, a plugin's function.
bool IsDeterministic(const Expr& expr);
// Whether some row could make it throw. If so, it must not be moved ahead of a filter.
bool CanFail(const Expr& expr);

// Replaces calls on constants by their values, and simplifies AND, OR, NOT, CASE and COALESCE around them. A call that
// would fail is left to fail when a row reaches it. The type stays as it was, though it may become NOT NULL.
ExprPtr FoldConstants(const ExprPtr& expr, const std::string& time_zone);
// Replaces CURRENT_TIMESTAMP and its kin by their values at `now_millis`, as batch mode does once for a query.
ExprPtr FreezeClocks(const ExprPtr& expr, int64_t now_millis, const std::string& time_zone);

// For EXPLAIN and for messages. A column beyond `column_names` prints as $3.
std::string ToSql(const Expr& expr, const std::vector<std::string>& column_names = {});

}  // namespace millrace
