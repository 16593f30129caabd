#include <algorithm>

#include "common/aggregates/aggregate_proto.h"
#include "common/expressions/expr_proto.h"
#include "taskmanager/operators/aggregates/plans.h"
#include "taskmanager/operators/operator_factory.h"

namespace millrace {
namespace aggregates {
namespace {

Call CallOf(const proto::AggregateCall& call) {
  return {FromProto(call.function()), FromProto(call.args()), call.has_filter() ? call.filter() : -1};
}

WindowPlan WindowOf(const proto::Window& window, const OperatorContext& context) {
  const int time_column = window.has_time_column() ? window.time_column() : -1;
  return {.kind = static_cast<WindowPlan::Kind>(window.kind()),
          .time_column = time_column,
          .size = window.size_ms(),
          .step = window.kind() == proto::Window::TUMBLE ? window.size_ms() : window.step_ms(),
          .offset = window.offset_ms(),
          .is_local_time = time_column < 0 || context.input_schema(0)[time_column].type.id() == TypeId::kTimestampLtz};
}

template <typename Spec>
AggregatePlan AggregateOf(const Spec& spec) {
  AggregatePlan plan{.keys = FromProto(spec.keys()), .reads_partials = spec.phase() == proto::PHASE_GLOBAL};
  for (const proto::AggregateCall& call : spec.calls()) plan.calls.push_back(CallOf(call));
  return plan;
}

std::unique_ptr<Operator> Make(const proto::GroupAggregate& spec, OperatorContext& context) {
  return (spec.phase() == proto::PHASE_LOCAL ? MakeLocalAggregate : MakeGroupAggregate)(AggregateOf(spec), context);
}

std::unique_ptr<Operator> Make(const proto::WindowAggregate& spec, OperatorContext& context) {
  AggregatePlan plan = AggregateOf(spec);
  plan.window = spec.has_window() ? WindowOf(spec.window(), context)
                                  : WindowPlan{.kind = WindowPlan::Kind::kAttached,
                                               .time_column = spec.attached().end_column(),
                                               .start_column = spec.attached().start_column(),
                                               .is_local_time = spec.attached().local_time()};
  if (spec.phase() == proto::PHASE_LOCAL) return MakeLocalAggregate(plan, context);
  return (plan.window->kind == WindowPlan::Kind::kSession ? MakeSessionAggregate : MakeWindowAggregate)(plan, context);
}

std::unique_ptr<Operator> Make(const proto::WindowTable& spec, OperatorContext& context) {
  const WindowPlan window = WindowOf(spec.window(), context);
  if (window.kind != WindowPlan::Kind::kSession) return MakeWindowTable(window, context);
  return MakeSessionTable(window, FromProto(spec.partition_keys()), context);
}

std::unique_ptr<Operator> Make(const proto::Expand& spec, OperatorContext& context) {
  std::vector<std::vector<ExprPtr>> projections;
  for (const proto::Expand::Projection& projection : spec.projections()) {
    projections.push_back(FromProto(projection.columns()));
  }
  return MakeExpand(projections, context);
}

Bound BoundOf(const proto::FrameBound& bound) {
  if (bound.kind() == proto::FrameBound::UNBOUNDED_FOLLOWING) return {};
  return {static_cast<Bound::Kind>(bound.kind()), bound.has_offset() ? FromProto(bound.offset()) : nullptr};
}

std::unique_ptr<Operator> Make(const proto::OverAggregate& spec, OperatorContext& context) {
  OverPlan plan{.partition_keys = FromProto(spec.partition_keys()), .order = FromProto(spec.order())};
  std::vector<std::string> frames;
  for (const proto::OverAggregate::Call& over : spec.calls()) {
    Call call = CallOf(over.call());
    if (IsWindowOnly(call.function.id)) {
      plan.position_calls.push_back({std::move(call), plan.results++});
      continue;
    }
    const proto::Frame& frame = over.frame();
    const size_t index = std::ranges::find(frames, frame.SerializeAsString()) - frames.begin();
    if (index == frames.size()) {
      frames.push_back(frame.SerializeAsString());
      plan.frames.push_back({frame.rows(), BoundOf(frame.lower()), BoundOf(frame.upper())});
    }
    plan.frames[index].calls.push_back(std::move(call));
    plan.frames[index].outputs.push_back(plan.results++);
  }
  if (spec.timing() == proto::OverAggregate::EVENT_TIME) return MakeEventTimeOver(plan, context);
  if (spec.timing() == proto::OverAggregate::PROCESSING_TIME) return MakeProcessingTimeOver(plan, context);
  return (context.batch_mode() ? MakeBatchOver : MakeUpdatingOver)(plan, context);
}

}  // namespace
}  // namespace aggregates

std::unique_ptr<Operator> MakeAggregateOperator(const google::protobuf::Any& operation, OperatorContext& context) {
  if (auto made = MakeIf<proto::GroupAggregate>(operation, context, aggregates::Make)) return made;
  if (auto made = MakeIf<proto::WindowAggregate>(operation, context, aggregates::Make)) return made;
  if (auto made = MakeIf<proto::WindowTable>(operation, context, aggregates::Make)) return made;
  if (auto made = MakeIf<proto::Expand>(operation, context, aggregates::Make)) return made;
  return MakeIf<proto::OverAggregate>(operation, context, aggregates::Make);
}

}  // namespace millrace
