#include "jobmanager/sql/binder/constraints.h"

#include "common/functions/bind.h"

namespace millrace::sql {
namespace {

bool HasLength(const Type& type) { return (type.IsText() || type.IsBinary()) && type.length() != Type::kMaxLength; }

// The same value, or an error where fitting it to the type would change it.
ExprPtr RequireLength(const ExprPtr& value, const Type& type, const std::string& subject) {
  const ExprPtr fitted = Coerce(BindCast(value, type), value->type);
  const ExprPtr fits = BindCall("NULLIF", {BindCall("IS NOT DISTINCT FROM", {fitted, value}), BooleanLiteral(false)});
  const std::string message = fmt::format(
      "{} is {}, and a value has another length. With "
      "'table.exec.sink.type-length-enforcer' = 'TRIM_PAD' it is cut or padded",
      subject, type.WithNullable(true).ToString());
  return BindCall("CASE", {RequireNotNull(fits, message), value, NullLiteral(value->type)});
}

ExprPtr FitLength(ExprPtr value, const Type& type, const std::string& subject, BindOptions::Lengths lengths) {
  // As in Flink, the cast from another type cuts or pads, and a value that has the type already is trusted.
  if (lengths == BindOptions::Lengths::kIgnore) return Coerce(std::move(value), type);
  value = Coerce(std::move(value), type.IsText() ? Type::String() : Type::Bytes());
  return lengths == BindOptions::Lengths::kError ? RequireLength(value, type, subject)
                                                 : BindCast(std::move(value), type);
}

}  // namespace

ExprPtr FitToColumn(ExprPtr value, const Type& type, const std::string& subject, const BindOptions& options,
                    std::vector<ExprPtr>& required) {
  value =
      HasLength(type) ? FitLength(std::move(value), type, subject, options.lengths) : Coerce(std::move(value), type);
  if (type.nullable() || !value->type.nullable()) return value;
  if (options.drop_nulls) {
    required.push_back(BindCall("IS NOT NULL", {value}));
    return value;
  }
  return RequireNotNull(value, fmt::format("{} is NOT NULL, but a row has NULL there. With "
                                           "'table.exec.sink.not-null-enforcer' = 'DROP' such rows are dropped",
                                           subject));
}

}  // namespace millrace::sql
