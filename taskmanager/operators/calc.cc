#include "taskmanager/operators/calc.h"

#include "common/base/error.h"
#include "common/values/value_text.h"

namespace millrace {

Calculator::Calculator(Schema input, const ExprPtr& filter, const std::vector<ExprPtr>& columns,
                       OperatorContext& context)
    : input_(std::move(input)), context_(context), evaluator_(filter, columns, context.eval()) {}

Batch Calculator::Apply(const Batch& batch) {
  if (!context_.keeps_dead_letters()) return evaluator_.Apply(batch);
  std::vector<Batch> results;
  ApplyToGoodRows(batch, results);
  return results.empty() ? Batch{} : Concatenate(results);
}

// Halves the batch until the failing rows stand alone, so that good batches pay nothing.
void Calculator::ApplyToGoodRows(const Batch& batch, std::vector<Batch>& results) {
  try {
    if (Batch result = evaluator_.Apply(batch); result.rows > 0) results.push_back(std::move(result));
    return;
  } catch (const Error& error) {
    if (error.fault() != Fault::kData) throw;
    if (batch.rows == 1)
      return context_.AddDeadLetter(error.what(), "", RowText(input_, batch, 0, context_.info().time_zone));
  }
  const size_t half = batch.rows / 2;
  ApplyToGoodRows(Slice(batch, 0, half), results);
  ApplyToGoodRows(Slice(batch, half, batch.rows - half), results);
}

std::string RowText(const Schema& schema, const Batch& batch, size_t row, const std::string& time_zone) {
  return ValuePrinter(TimeZone::Named(time_zone), ValuePrinter::Bytes::kAsHex)
      .Print(Type::Row(schema), *StructColumn(batch.columns, batch.rows), row);
}

}  // namespace millrace
