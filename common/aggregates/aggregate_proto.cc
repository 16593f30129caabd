#include "common/aggregates/aggregate_proto.h"

#include "common/expressions/expr_proto.h"

namespace millrace {

proto::AggregateFunction ToProto(const AggregateFunction& function) {
  proto::AggregateFunction result;
  result.set_id(static_cast<int>(function.id));
  *result.mutable_type() = ToProto(function.type);
  result.set_distinct(function.distinct);
  result.set_keep_nulls(function.keep_nulls);
  if (function.constant) *result.mutable_constant() = ToProto(*function.constant);
  return result;
}

AggregateFunction FromProto(const proto::AggregateFunction& function) {
  return {.id = static_cast<AggregateId>(function.id()),
          .type = FromProto(function.type()),
          .distinct = function.distinct(),
          .keep_nulls = function.keep_nulls(),
          .constant = function.has_constant() ? FromProto(function.constant()) : nullptr};
}

}  // namespace millrace
