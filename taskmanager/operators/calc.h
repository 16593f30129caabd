#pragma once

#include "taskmanager/operators/operator.h"

namespace millrace {

// A filter, then a projection. Where the job keeps dead letters, a row on which either fails becomes one.
class Calculator {
 public:
  // `filter` may be nullptr.
  Calculator(Schema input, const ExprPtr& filter, const std::vector<ExprPtr>& columns, OperatorContext& context);

  // A result without rows may have no columns.
  Batch Apply(const Batch& batch);

 private:
  void ApplyToGoodRows(const Batch& batch, std::vector<Batch>& results);

  const Schema input_;
  OperatorContext& context_;
  Evaluator evaluator_;
};

// A row as "(1, text)", for dead letters.
std::string RowText(const Schema& schema, const Batch& batch, size_t row, const std::string& time_zone);

}  // namespace millrace
