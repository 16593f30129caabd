#include <algorithm>

#include "common/aggregates/aggregate_proto.h"
#include "common/expressions/expr_proto.h"
#include "jobmanager/sql/physical/translation.h"

namespace millrace::physical {
namespace {

using logical::AggregateCall;
using logical::TimeRole;
using logical::WindowShape;

proto::AggregateCall CallMessage(const AggregateCall& call) {
  proto::AggregateCall message;
  *message.mutable_function() = ToProto(call.function);
  for (const ExprPtr& arg : call.args) message.add_args(arg->column);
  if (call.filter) message.set_filter(call.filter->column);
  return message;
}

proto::Window WindowMessage(const WindowShape& shape, int time) {
  proto::Window message;
  message.set_kind(static_cast<proto::Window::Kind>(shape.kind));
  if (time >= 0) message.set_time_column(time);
  message.set_size_ms(shape.size_ms);
  message.set_step_ms(shape.slide_ms);
  message.set_offset_ms(shape.offset_ms);
  return message;
}

proto::FrameBound BoundMessage(const logical::FrameBound& bound) {
  proto::FrameBound message;
  message.set_kind(static_cast<proto::FrameBound::Kind>(bound.kind));
  if (bound.offset) *message.mutable_offset() = ToProto(*bound.offset);
  return message;
}

// Adds an aggregate, with a local phase before its shuffle where that can combine rows.
template <typename Message>
Stream AddPhases(const Step& step, Operation operation, Message message, const std::vector<AggregateCall>& calls,
                 bool may_combine) {
  const Keys keys = *operation.ports[0].keys;
  Set(message.mutable_keys(), keys);
  for (const AggregateCall& call : calls) *message.add_calls() = CallMessage(call);
  operation.key_parts = LeadingKeys(keys.size());
  operation.identity = message.SerializeAsString();

  const Stream& input = step.input();
  const auto combines = [](const AggregateCall& call) { return CanPreAggregate(call.function, false); };
  if (may_combine && !step.job.graph.Updates(input) && !step.job.graph.IsPlaced(input, keys) &&
      std::ranges::all_of(calls, combines)) {
    Operation local = step.Unkeyed("Local" + operation.name, Details(input.schema).Columns("by", keys), {});
    local.output = PartialSchema(input.schema);
    local.is_local_phase = true;
    message.set_phase(proto::PHASE_LOCAL);
    operation.ports[0].stream = step.Add(local, message);
    message.set_phase(proto::PHASE_GLOBAL);
  }
  return step.Add(operation, message);
}

}  // namespace

Stream Translate(const Step& step, const logical::AggregateOp& aggregate) {
  Details details(step.input().schema);
  details.Columns("by", aggregate.keys).Calls(aggregate.calls);
  const auto is_plain = [](const AggregateCall& call) {
    return !call.function.distinct && CanPreAggregate(call.function, false);
  };
  const bool keeps_one_row =
      aggregate.keys.empty() && std::ranges::all_of(aggregate.calls, is_plain) && !step.job.graph.Updates(step.input());
  const char* name = "GroupAggregate";
  return AddPhases(
      step,
      keeps_one_row ? step.Keyed(name, details, {}) : step.Growing(name, details, aggregate.keys, aggregate.ttl_ms),
      proto::GroupAggregate(), aggregate.calls, true);
}

Stream Translate(const Step& step, const logical::WindowAggregateOp& aggregate) {
  proto::WindowAggregate message;
  Details details(step.input().schema);
  if (aggregate.attached) {
    message.mutable_attached()->set_start_column(aggregate.attached->start);
    message.mutable_attached()->set_end_column(aggregate.attached->end);
    message.mutable_attached()->set_local_time(aggregate.attached->local_time);
    details.Columns("window", {aggregate.attached->start, aggregate.attached->end});
  } else {
    *message.mutable_window() = WindowMessage(aggregate.shape, aggregate.time);
    details.Window(aggregate.shape, aggregate.time);
  }
  details.Columns("by", aggregate.keys).Calls(aggregate.calls);
  const bool may_combine = aggregate.attached || aggregate.shape.kind != WindowShape::Kind::kSession;
  return AddPhases(step, step.Keyed("WindowAggregate", details, aggregate.keys), std::move(message), aggregate.calls,
                   may_combine);
}

Stream Translate(const Step& step, const logical::WindowOp& window) {
  proto::WindowTable message;
  *message.mutable_window() = WindowMessage(window.shape, window.time);
  Set(message.mutable_partition_keys(), window.partition);
  Details details(step.input().schema);
  details.Window(window.shape, window.time).Columns("by", window.partition);
  if (window.shape.kind != WindowShape::Kind::kSession) {
    return step.Add(step.Unkeyed("WindowTable", details, LeadingKeys(step.input().schema.size())), message);
  }
  if (step.job.graph.Updates(step.input())) {
    logical::Refuse(step.rel.at,
                    "over an input that updates, SESSION must be grouped by its window and its PARTITION BY");
  }
  return step.Add(step.Keyed("WindowTable", details, window.partition), message);
}

Stream Translate(const Step& step, const logical::OverOp& over) {
  proto::OverAggregate message;
  Set(message.mutable_partition_keys(), over.partition);
  *message.mutable_order() = ToProto(over.order);
  if (over.timing != TimeRole::kNone) {
    message.set_timing(over.timing == TimeRole::kEventTime ? proto::OverAggregate::EVENT_TIME
                                                           : proto::OverAggregate::PROCESSING_TIME);
  }
  for (const AggregateCall& call : over.calls) {
    proto::OverAggregate::Call& framed = *message.add_calls();
    *framed.mutable_call() = CallMessage(call);
    framed.mutable_frame()->set_rows(over.frame.rows);
    *framed.mutable_frame()->mutable_lower() = BoundMessage(over.frame.lower);
    *framed.mutable_frame()->mutable_upper() = BoundMessage(over.frame.upper);
  }
  Details details(step.input().schema);
  details.Columns("by", over.partition)
      .Order(over.order)
      .Line("order by", over.timing == TimeRole::kProcessingTime ? "arrival" : "")
      .Calls(over.calls);
  const bool time_clears = over.timing != TimeRole::kNone && !over.frame.rows && over.frame.lower.offset;
  const char* name = "OverAggregate";
  return step.Add(time_clears ? step.Keyed(name, details, over.partition) : step.Growing(name, details, over.partition),
                  message);
}

Stream Translate(const Step& step, const logical::ExpandOp& expand) {
  proto::Expand message;
  for (const Exprs& projection : expand.projections)
    *message.add_projections()->mutable_columns() = ToProto(projection);
  Details details(step.input().schema);
  return step.Add(step.Unkeyed("Expand", details.Line("grouping sets", std::to_string(expand.projections.size())), {}),
                  message);
}

}  // namespace millrace::physical
