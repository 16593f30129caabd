#pragma once

#include <cstddef>

// What one statement may hold. docs/limits.md states the same numbers.
namespace millrace::sql {

inline constexpr size_t kMaxStatementBytes = 8 << 20;
inline constexpr size_t kMaxTokens = 1'000'000;
inline constexpr int kMaxTypeDepth = 25;
// Fields and elements at every depth. ROW(r, r) doubles them.
inline constexpr size_t kMaxTypeSize = 100'000;
// Of brackets, subqueries, CASE and prefix operators.
inline constexpr int kMaxNesting = 200;
// Of the binder's recursion, which also counts each step of a chain such as a + b + c, each join and each view.
inline constexpr int kMaxBindingDepth = 1000;
// Of one expression, where an operand that is used twice, as in BETWEEN, counts twice.
inline constexpr size_t kMaxExpressionSize = 2'000'000;
// Visits of the binder to parts of the statement, where a subquery that is tried on both sides of a join counts twice.
inline constexpr size_t kMaxBindingSteps = 10'000'000;
// Mentions of tables and VALUES, once views and WITH queries are expanded.
inline constexpr size_t kMaxTableReads = 10'000;
inline constexpr size_t kMaxColumns = 20'000;
inline constexpr size_t kMaxGroupingSets = 4096;
inline constexpr size_t kMaxPatternElements = 1000;
// Of the compiled job, with its computed constants. It is stored, and sent to each worker.
inline constexpr size_t kMaxPlanBytes = 128 << 20;

}  // namespace millrace::sql
