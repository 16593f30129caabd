#include <algorithm>

#include "common/expressions/expr_proto.h"
#include "jobmanager/sql/optimizer/rewriting.h"
#include "proto/operators/ordering.pb.h"

namespace millrace::logical {
namespace {

using Reference = proto::MatchRecognize::Reference;

void ForEachColumn(proto::Expr& expr, const std::function<void(int&)>& visit) {
  const auto move = [&](int column) {
    visit(column);
    return column;
  };
  expr = ToProto(*MoveColumns(FromProto(expr), move));
}

void ForEachColumn(MatchOp& match, proto::MatchRecognize& spec, const std::function<void(int&)>& visit) {
  for (int& key : match.partition) visit(key);
  for (SortColumn& key : match.order) visit(key.column);
  for (auto& variable : *spec.mutable_variables()) {
    if (variable.has_condition()) ForEachColumn(*variable.mutable_condition(), visit);
  }
  for (Reference& reference : *spec.mutable_references()) {
    if (reference.has_argument()) ForEachColumn(*reference.mutable_argument(), visit);
  }
  for (proto::Expr& measure : *spec.mutable_measures()) ForEachColumn(measure, visit);
}

TimeRole MeasureRole(const proto::MatchRecognize& spec, const Expr& measure, int input_width) {
  if (!measure.IsColumn() || measure.column < input_width) return TimeRole::kNone;
  const Reference::Function function = spec.references(measure.column - input_width).function();
  if (function == Reference::MATCH_ROWTIME) return TimeRole::kEventTime;
  return function == Reference::MATCH_PROCTIME ? TimeRole::kProcessingTime : TimeRole::kNone;
}

TimeRole Timing(const Rel& rel, const OptimizerOptions& options) {
  const MatchOp& match = *rel.As<MatchOp>();
  const Rel& input = *rel.inputs[0];
  if (options.batch_mode) return TimeRole::kNone;
  if (input.updates) {
    Refuse(input.updates->at, "MATCH_RECOGNIZE needs an input that only inserts, but {} updates its rows",
           input.updates->clause);
  }
  if (match.order.empty() || match.order[0].descending) {
    Refuse(rel.at, "in a stream, MATCH_RECOGNIZE needs an ORDER BY that starts with an ascending time attribute");
  }
  const int time = match.order[0].column;
  if (input.times[time] == TimeRole::kNone)
    RefuseNoTimeAttribute(rel.at, "the ORDER BY of MATCH_RECOGNIZE", input.schema[time]);
  return input.times[time];
}

}  // namespace

// It also narrows the input to the columns that the pattern reads, which later passes cannot see.
RelPtr ChooseMatchMethod(const Rel& rel, const OptimizerOptions& options) {
  MatchOp match = *rel.As<MatchOp>();
  match.timing = Timing(rel, options);
  if (match.timing == TimeRole::kProcessingTime) match.order.clear();

  const auto spec = std::make_shared<proto::MatchRecognize>(*match.spec);
  const int width = rel.inputs[0]->width();
  std::vector<int> read;
  ForEachColumn(match, *spec, [&](const int& column) {
    if (column < width && !Has(read, column)) read.push_back(column);
  });
  const auto new_width = static_cast<int>(read.size());
  ForEachColumn(match, *spec, [&](int& column) {
    column =
        column < width ? static_cast<int>(std::ranges::find(read, column) - read.begin()) : column - width + new_width;
  });
  match.spec = spec;

  Rel result{
      .op = std::move(match), .inputs = {Picked(rel.inputs[0], read, rel.at)}, .schema = rel.schema, .at = rel.at};
  Derive(result);
  const int first_measure = result.width() - spec->measures_size();
  for (int i = 0; i < spec->measures_size(); ++i)
    result.times[first_measure + i] = MeasureRole(*spec, *FromProto(spec->measures(i)), new_width);
  return std::make_shared<const Rel>(std::move(result));
}

}  // namespace millrace::logical
