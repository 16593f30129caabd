#include <algorithm>
#include <limits>

#include "common/functions/analysis.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

// The time that `order` starts with, if any.
TimeRole LeadingTime(const Rel& input, const std::vector<SortColumn>& order) {
  return order.empty() ? TimeRole::kNone : input.times[order[0].column];
}

// The time in which rows can be handled in this order as they come.
TimeRole Timing(const Rel& input, const std::vector<SortColumn>& order, const OptimizerOptions& options) {
  if (options.batch_mode || input.updates || order.empty() || order[0].descending) return TimeRole::kNone;
  return LeadingTime(input, order);
}

// For an operator that may emit a row long after the watermark has passed it.
RelPtr WithoutEventTime(const RelPtr& rel) {
  Rel copy = *rel;
  std::ranges::replace(copy.times, TimeRole::kEventTime, TimeRole::kNone);
  std::ranges::fill(copy.windows, WindowRole());
  return std::make_shared<const Rel>(std::move(copy));
}

bool NeedsLaterRows(const OverOp& over) {
  return std::ranges::any_of(over.calls, [&](const AggregateCall& call) {
    const AggregateId id = call.function.id;
    if (!IsWindowOnly(id)) return over.frame.upper.kind != FrameBound::Kind::kCurrentRow;
    return id == AggregateId::kLead || id == AggregateId::kNtile || id == AggregateId::kPercentRank ||
           id == AggregateId::kCumeDist;
  });
}

RelPtr ChooseOver(const RelPtr& rel, const OptimizerOptions& options) {
  OverOp over = *rel->As<OverOp>();
  over.timing = NeedsLaterRows(over) ? TimeRole::kNone : Timing(*rel->inputs[0], over.order, options);
  if (over.timing == TimeRole::kNone) return WithoutEventTime(rel);
  if (over.timing == TimeRole::kProcessingTime) over.order.clear();
  return WithOp(*rel, std::move(over));
}

void RankWithinWindows(TopNOp& top, const Rel& input, WindowColumns window) {
  top.method = TopNOp::Method::kWindow;
  top.window = window;
  // Only a session's start does not follow from its end.
  const bool is_session = input.windows[window.start].shape.kind == WindowShape::Kind::kSession;
  std::erase_if(top.partition, [&](int key) { return key == window.end || (key == window.start && !is_session); });
  if (top.partition.empty()) top.partition = {window.end};
}

RelPtr ChooseTopN(TopNOp top, const RelPtr& input, Position at, const OptimizerOptions& options) {
  const TimeRole time = LeadingTime(*input, top.order);
  const bool deduplicates =
      top.function == AggregateId::kRowNumber && top.last == 1 && top.order.size() == 1 && time != TimeRole::kNone;
  const bool latest_first = time != TimeRole::kNone && top.order[0].descending;
  top.latest_wins_ties = deduplicates && latest_first;
  if (time == TimeRole::kProcessingTime && top.order.size() == 1 && top.function == AggregateId::kRowNumber) {
    top.order.clear();
    top.latest_wins_ties = latest_first;
  }
  if (!options.batch_mode && !input->updates) {
    const std::optional<WindowColumns> window = FindWindow(*input, top.partition);
    if (window && !input->windows[window->end].processing_time) {
      RankWithinWindows(top, *input, *window);
    } else if (deduplicates) {
      top.method = latest_first ? TopNOp::Method::kLastRow : TopNOp::Method::kFirstRow;
    }
  }
  return Build(std::move(top), {input}, at);
}

void RequireEnd(const RelPtr& rel) {
  for (const RelPtr& below : BottomUp({rel})) {
    const auto* scan = below->As<ScanOp>();
    if (!scan || scan->looked_up || scan->description->bounded) continue;
    Refuse(rel->at,
           "the table '{}' has no end, so ORDER BY needs a LIMIT, or must start with an ascending time attribute",
           scan->table->name());
  }
}

RelPtr ChooseSort(const RelPtr& rel, const OptimizerOptions& options) {
  SortOp sort = *rel->As<SortOp>();
  RelPtr input = rel->inputs[0];
  if (sort.limit == 0) return Filtered(input, {BooleanLiteral(false)}, rel->at);
  if (sort.order.empty() && !Updates(*input, options)) return sort.limit || sort.offset > 0 ? rel : input;
  if (sort.limit || sort.offset > 0) {
    const int64_t offset = std::min(sort.offset, kNoLimit - 1);
    const int64_t last = offset + std::min(sort.limit.value_or(kNoLimit), kNoLimit - offset);
    TopNOp top{.order = sort.order, .first = offset + 1, .last = last, .ranked = false};
    return WithoutEventTime(Build(std::move(top), {input}, rel->at));
  }

  sort.timing = Timing(*input, sort.order, options);
  if (sort.order.empty() || sort.timing == TimeRole::kProcessingTime) return input;
  if (sort.timing == TimeRole::kEventTime) return WithOp(*rel, std::move(sort));
  RequireEnd(rel);
  if (Updates(*input, options)) input = Build(NetChangesOp{}, {input}, rel->at);
  return WithoutEventTime(WithInputs(*rel, {input}));
}

RelPtr ChooseWindow(const RelPtr& rel, const OptimizerOptions& options) {
  WindowOp window = *rel->As<WindowOp>();
  const Rel& input = *rel->inputs[0];
  const TimeRole time = input.times[window.time];
  if (time == TimeRole::kNone && !options.batch_mode)
    RefuseNoTimeAttribute(rel->at, "a window", input.schema[window.time]);
  if (time != TimeRole::kProcessingTime) return rel;
  window.time = -1;
  return WithOp(*rel, std::move(window));
}

// A retraction must pass a filter if its row did. As a column, the verdict is remembered like any other.
RelPtr ChooseFilter(const RelPtr& rel, const OptimizerOptions& options) {
  const RelPtr& input = rel->inputs[0];
  const ExprPtr& condition = rel->As<FilterOp>()->condition;
  if (!Updates(*input, options) || IsDeterministic(*condition)) return rel;
  Exprs columns = RefsTo(input->schema);
  columns.push_back(condition);
  const RelPtr judged = Projected(input, std::move(columns), rel->at);
  return Picked(Filtered(judged, {judged->Ref(input->width())}, rel->at), FirstPositions(input->width()), rel->at);
}

// So that no source is read for nothing.
RelPtr DropIfEmpty(const RelPtr& rel) {
  const auto* filter = rel->As<FilterOp>();
  if (!filter || std::ranges::none_of(Conjuncts(filter->condition), &Expr::IsLiteral)) return rel;
  return Build({.op = ValuesOp{}, .schema = rel->schema, .at = rel->at});
}

}  // namespace

Rels ChooseMethods(const Rels& roots, const OptimizerOptions& options) {
  const Rels chosen = RewriteBottomUp(roots, [&](const RelPtr& rel) {
    if (rel->As<JoinOp>()) return ChooseJoinMethod(*rel, options);
    if (rel->As<AggregateOp>()) return ChooseAggregateMethod(rel, options);
    if (rel->As<MatchOp>()) return ChooseMatchMethod(*rel, options);
    if (rel->As<OverOp>()) return ChooseOver(rel, options);
    if (rel->As<SortOp>()) return ChooseSort(rel, options);
    if (rel->As<WindowOp>()) return ChooseWindow(rel, options);
    if (const auto* top = rel->As<TopNOp>()) return ChooseTopN(*top, rel->inputs[0], rel->at, options);
    return rel;
  });
  return RewriteBottomUp(chosen, [&](const RelPtr& rel) {
    const RelPtr kept = DropIfEmpty(rel);
    return kept->As<FilterOp>() ? ChooseFilter(kept, options) : kept;
  });
}

}  // namespace millrace::logical
