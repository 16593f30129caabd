#pragma once

#include <google/protobuf/any.pb.h>

#include "common/base/error.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// The operator that a node's `operation` describes.
std::unique_ptr<Operator> MakeOperator(const google::protobuf::Any& operation, OperatorContext& context);

// Each family of operators gives nullptr for an operation that is not its own.
std::unique_ptr<Operator> MakeAggregateOperator(const google::protobuf::Any& operation, OperatorContext& context);
std::unique_ptr<Operator> MakeJoinOperator(const google::protobuf::Any& operation, OperatorContext& context);
std::unique_ptr<Operator> MakeOrderingOperator(const google::protobuf::Any& operation, OperatorContext& context);

// Calls `make` if the operation is a Spec.
template <typename Spec>
std::unique_ptr<Operator> MakeIf(const google::protobuf::Any& operation, OperatorContext& context,
                                 std::unique_ptr<Operator> (*make)(const Spec&, OperatorContext&)) {
  if (!operation.Is<Spec>()) return nullptr;
  Spec spec;
  Check(operation.UnpackTo(&spec), "an operation of the job graph is damaged");
  return make(spec, context);
}

}  // namespace millrace
