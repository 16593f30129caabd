#pragma once

#include "common/expressions/expr_proto.h"
#include "proto/operators/joins.pb.h"
#include "taskmanager/operators/joins/join_plan.h"
#include "taskmanager/operators/operator.h"

namespace millrace::joins {

// For a join of the two input ports; and for one of the only port with rows of these types.
JoinShape ShapeOf(const proto::JoinSpec& spec, const OperatorContext& context);
JoinShape ShapeOf(const proto::JoinSpec& spec, const OperatorContext& context, std::vector<Type> right_types);
EmitBatch OutputOf(OperatorContext& context);

std::unique_ptr<Operator> MakeNullAwareJoin(const proto::Join& join, OperatorContext& context);
std::unique_ptr<Operator> MakeIntervalJoin(const proto::IntervalJoin& join, OperatorContext& context);
std::unique_ptr<Operator> MakeWindowJoin(const proto::WindowJoin& join, OperatorContext& context);
std::unique_ptr<Operator> MakeTemporalJoin(const proto::TemporalJoin& join, OperatorContext& context);
std::unique_ptr<Operator> MakeLookupJoin(const proto::LookupJoin& join, OperatorContext& context);
std::unique_ptr<Operator> MakeTableFunction(const proto::TableFunction& function, OperatorContext& context);
std::unique_ptr<Operator> MakeUnnest(const proto::Unnest& unnest, OperatorContext& context);
std::unique_ptr<Operator> MakeReplicateRows(const proto::ReplicateRows& replicate, OperatorContext& context);

}  // namespace millrace::joins
