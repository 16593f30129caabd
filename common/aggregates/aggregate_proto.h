#pragma once

#include "common/aggregates/aggregate_function.h"
#include "proto/operators/aggregates.pb.h"

namespace millrace {

proto::AggregateFunction ToProto(const AggregateFunction& function);
AggregateFunction FromProto(const proto::AggregateFunction& function);

}  // namespace millrace
