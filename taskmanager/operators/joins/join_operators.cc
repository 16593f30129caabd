#include "taskmanager/operators/joins/join_operators.h"

#include "taskmanager/operators/joins/regular_join.h"
#include "taskmanager/operators/operator_factory.h"

namespace millrace {
namespace joins {
namespace {

std::unique_ptr<Operator> MakeRegularJoin(const proto::Join& join, OperatorContext& context) {
  if (!join.left_values().empty()) return MakeNullAwareJoin(join, context);
  const std::array updates{context.input_updates(kLeft), context.input_updates(kRight)};
  return std::make_unique<RegularJoin>(ShapeOf(join.spec(), context), updates, "", context, OutputOf(context));
}

}  // namespace

JoinShape ShapeOf(const proto::JoinSpec& spec, const OperatorContext& context) {
  return ShapeOf(spec, context, TypesOf(context.input_schema(kRight)));
}

JoinShape ShapeOf(const proto::JoinSpec& spec, const OperatorContext& context, std::vector<Type> right_types) {
  return {.kind = static_cast<JoinKind>(spec.kind()),
          .types = {TypesOf(context.input_schema(kLeft)), std::move(right_types)},
          .keys = {FromProto(spec.left_keys()), FromProto(spec.right_keys())},
          .null_safe = std::vector<bool>(spec.null_safe().begin(), spec.null_safe().end()),
          .routing_keys = static_cast<size_t>(spec.left_keys_size()),
          .condition = spec.has_condition() ? FromProto(spec.condition()) : nullptr,
          .output = FromProto(spec.output())};
}

EmitBatch OutputOf(OperatorContext& context) {
  return [&context](const Batch& batch) { context.Emit(batch); };
}

}  // namespace joins

std::unique_ptr<Operator> MakeJoinOperator(const google::protobuf::Any& operation, OperatorContext& context) {
  if (auto made = MakeIf(operation, context, joins::MakeRegularJoin)) return made;
  if (auto made = MakeIf(operation, context, joins::MakeIntervalJoin)) return made;
  if (auto made = MakeIf(operation, context, joins::MakeWindowJoin)) return made;
  if (auto made = MakeIf(operation, context, joins::MakeTemporalJoin)) return made;
  if (auto made = MakeIf(operation, context, joins::MakeLookupJoin)) return made;
  if (auto made = MakeIf(operation, context, joins::MakeTableFunction)) return made;
  if (auto made = MakeIf(operation, context, joins::MakeUnnest)) return made;
  return MakeIf(operation, context, joins::MakeReplicateRows);
}

}  // namespace millrace
