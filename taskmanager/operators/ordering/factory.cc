#include <algorithm>

#include "common/aggregates/aggregate_proto.h"
#include "common/expressions/expr_proto.h"
#include "proto/operators/ordering.pb.h"
#include "taskmanager/operators/operator_factory.h"
#include "taskmanager/operators/ordering/plans.h"

namespace millrace {
namespace ordering {
namespace {

std::unique_ptr<Operator> MakeRanking(RankPlan plan, OperatorContext& context) {
  const bool one_row = plan.function == RankFunction::kRowNumber && plan.first_rank == 1 && plan.last_rank == 1 &&
                       plan.last_rank_column < 0;
  const bool streams_inserts = !context.input_updates(0) && !context.batch_mode() && plan.window_end < 0;
  return one_row && streams_inserts ? MakeBestRow(std::move(plan), context) : MakeTopN(std::move(plan), context);
}

std::unique_ptr<Operator> Make(const proto::TopN& spec, OperatorContext& context) {
  return MakeRanking({.keys = FromProto(spec.keys()),
                      .order = FromProto(spec.order()),
                      .function = static_cast<RankFunction>(spec.function()),
                      .first_rank = std::max<int64_t>(spec.first_rank(), 1),
                      .last_rank = spec.last_rank(),
                      .last_rank_column = spec.has_last_rank_column() ? spec.last_rank_column() : -1,
                      .window_end = spec.has_window_end() ? spec.window_end() : -1,
                      .window_in_local_time = spec.window_in_local_time(),
                      .window_in_processing_time = spec.window_in_processing_time(),
                      .emit_rank = spec.emit_rank(),
                      .latest_wins_ties = spec.latest_wins_ties(),
                      .emit_update_before = context.needs_update_before()},
                     context);
}

std::unique_ptr<Operator> Make(const proto::Deduplicate& spec, OperatorContext& context) {
  RankPlan plan{.keys = FromProto(spec.keys()),
                .emit_rank = spec.emit_rank(),
                .latest_wins_ties = spec.keep_last(),
                .every_version = spec.every_version(),
                .emit_update_before = context.needs_update_before()};
  if (spec.has_time()) plan.order.push_back({spec.time(), spec.keep_last(), !spec.keep_last()});
  return spec.await_watermark() ? MakeFirstRowOnTime(std::move(plan), context) : MakeRanking(std::move(plan), context);
}

// The latest row that is still there is the Top-1 by arrival.
std::unique_ptr<Operator> Make(const proto::Materialize& spec, OperatorContext& context) {
  return MakeTopN({.keys = FromProto(spec.keys()), .latest_wins_ties = true, .emit_update_before = false}, context);
}

std::unique_ptr<Operator> Make(const proto::Sort& spec, OperatorContext& context) {
  return (spec.by_event_time() ? MakeEventTimeSort : MakeSort)(FromProto(spec.order()), context);
}

std::unique_ptr<Operator> Make(const proto::Limit& spec, OperatorContext& context) {
  return MakeLimit(spec.offset(), spec.count(), context);
}

std::unique_ptr<Operator> Make(const proto::Normalize& spec, OperatorContext& context) {
  return MakeNormalize(FromProto(spec.keys()), spec.every_version(), context);
}

std::unique_ptr<Operator> Make(const proto::NetChanges& spec, OperatorContext& context) {
  return MakeNetChanges(FromProto(spec.keys()), context);
}

std::unique_ptr<Operator> Make(const proto::RememberColumns& spec, OperatorContext& context) {
  return MakeRememberColumns(FromProto(spec.keys()), FromProto(spec.remembered()), context);
}

// The terms that have one of these variables; all of them if there is none.
std::vector<int> TermsOf(const proto::MatchRecognize& spec, const std::vector<int>& variables) {
  std::vector<int> terms;
  for (int term = 0; term < spec.pattern_size(); ++term) {
    if (variables.empty() || std::ranges::count(variables, spec.pattern(term).variable()) != 0) terms.push_back(term);
  }
  return terms;
}

std::unique_ptr<Operator> Make(const proto::MatchRecognize& spec, OperatorContext& context) {
  PatternPlan plan{.keys = FromProto(spec.keys()),
                   .order = FromProto(spec.order()),
                   .by_event_time = spec.by_event_time(),
                   .measures = FromProto(spec.measures()),
                   .skip = static_cast<PatternPlan::Skip>(spec.skip()),
                   .skip_terms = TermsOf(spec, {spec.skip_variable()}),
                   .within_ms = spec.within_ms()};
  for (const auto& term : spec.pattern()) {
    const auto& variable = spec.variables(term.variable());
    plan.terms.push_back({variable.name(),
                          variable.has_condition() ? FromProto(variable.condition()) : BooleanLiteral(true), term.min(),
                          term.max() < 0 ? PatternPlan::kNoLimit : term.max(), term.reluctant()});
  }
  for (const auto& reference : spec.references()) {
    plan.references.push_back({static_cast<PatternPlan::Function>(reference.function()),
                               TermsOf(spec, FromProto(reference.variables())),
                               reference.has_argument() ? FromProto(reference.argument()) : nullptr, reference.offset(),
                               FromProto(reference.type()),
                               reference.has_aggregate() ? FromProto(reference.aggregate()) : AggregateFunction()});
  }
  return MakeMatchRecognize(std::move(plan), context);
}

template <typename... Specs>
std::unique_ptr<Operator> MakeAnyOf(const google::protobuf::Any& operation, OperatorContext& context) {
  std::unique_ptr<Operator> made;
  static_cast<void>(((made = MakeIf<Specs>(operation, context, Make)) || ...));
  return made;
}

}  // namespace
}  // namespace ordering

std::unique_ptr<Operator> MakeOrderingOperator(const google::protobuf::Any& operation, OperatorContext& context) {
  return ordering::MakeAnyOf<proto::TopN, proto::Deduplicate, proto::Materialize, proto::Sort, proto::Limit,
                             proto::Normalize, proto::NetChanges, proto::RememberColumns, proto::MatchRecognize>(
      operation, context);
}

}  // namespace millrace
