#pragma once

#include "common/expressions/expr.h"
#include "common/rows/sort_key.h"
#include "proto/expression.pb.h"

// Types and expressions to and from the job graph.
namespace millrace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

proto::Type ToProto(const Type& type);
Type FromProto(const proto::Type& type);
Repeated<proto::Field> ToProto(const Schema& schema);
Schema FromProto(const Repeated<proto::Field>& fields);
proto::Expr ToProto(const Expr& expr);
ExprPtr FromProto(const proto::Expr& expr);
Repeated<proto::Expr> ToProto(const std::vector<ExprPtr>& exprs);
std::vector<ExprPtr> FromProto(const Repeated<proto::Expr>& exprs);
Repeated<proto::SortColumn> ToProto(const std::vector<SortColumn>& order);
std::vector<SortColumn> FromProto(const Repeated<proto::SortColumn>& order);

inline std::vector<int> FromProto(const google::protobuf::RepeatedField<int32_t>& positions) {
  return {positions.begin(), positions.end()};
}

}  // namespace millrace
