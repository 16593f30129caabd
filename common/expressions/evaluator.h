#pragma once

#include "common/base/clock.h"
#include "common/columns/batch.h"
#include "common/expressions/expr.h"
#include "common/functions/external.h"

namespace millrace {

// What an expression may depend on besides its row.
struct EvalContext {
  std::string time_zone = "UTC";
  // Kept current by the task, for CURRENT_WATERMARK.
  int64_t watermark = kNoWatermark;
  // Finds plugins' functions. May be empty where there are none.
  ExternalResolver resolve_external;
};

// Computes expressions a batch at a time. A subexpression that they share is computed once. For one thread.
// A row on which an expression fails throws Error(kData), unless that branch is not taken for the row.
class Evaluator {
 public:
  // `context` must outlive it.
  Evaluator(const std::vector<ExprPtr>& exprs, const EvalContext& context);
  // Keeps only the rows for which `condition`, if not nullptr, is TRUE. `exprs` are computed for those alone, and share
  // subexpressions with it.
  Evaluator(const ExprPtr& condition, const std::vector<ExprPtr>& exprs, const EvalContext& context);
  Evaluator(Evaluator&&) noexcept;
  ~Evaluator();

  // One column for each expression. Input columns that no expression reads may be nullptr.
  std::vector<ColumnPtr> Evaluate(const Batch& batch);
  // The same columns, with the number of rows that were kept, and their changes.
  Batch Apply(const Batch& batch);

 private:
  class Program;
  std::unique_ptr<Program> program_;
};

}  // namespace millrace
