#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "common/functions/analysis.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

constexpr ptrdiff_t kMostFilters = 64;

// What all readers of a node need of it.
struct Demand {
  Needs needs;
  bool has_reader = false;
  Exprs filters;                 // Every reader applies these first.
  std::optional<int64_t> limit;  // No reader wants more rows.

  void Add(const Needs& more, const Exprs& its_filters = {}, std::optional<int64_t> its_limit = std::nullopt) {
    needs = {needs.order || more.order, needs.watermark || more.watermark,
             needs.exact_watermark || more.exact_watermark};
    if (!std::exchange(has_reader, true)) {
      filters.assign(its_filters.begin(), its_filters.begin() + std::min(std::ssize(its_filters), kMostFilters));
      limit = its_limit;
      return;
    }
    std::unordered_map<uint64_t, Exprs> by_hash;
    for (const ExprPtr& term : its_filters) by_hash[HashExpr(*term)].push_back(term);
    std::erase_if(filters, [&](const ExprPtr& term) { return !HasExpr(by_hash[HashExpr(*term)], *term); });
    limit = limit && its_limit ? std::max(limit, its_limit) : std::nullopt;
  }
};

bool FollowsArrival(const std::vector<AggregateCall>& calls) {
  return std::ranges::any_of(calls, [](const AggregateCall& call) {
    const AggregateId id = call.function.id;
    return id == AggregateId::kFirstValue || id == AggregateId::kLastValue || id == AggregateId::kListAgg ||
           id == AggregateId::kArrayAgg || id == AggregateId::kJsonArrayAgg;
  });
}

Needs NeedsOf(TimeRole timing) { return {timing == TimeRole::kProcessingTime, timing == TimeRole::kEventTime}; }

Needs NeedsOf(const Rel& rel) {
  if (AnyExpr(rel, [](const Expr& expr) { return Calls(expr, "CURRENT_WATERMARK"); })) return {true, true, true};
  return std::visit(
      Overloaded{
          [](const AggregateOp& op) { return Needs{FollowsArrival(op.calls)}; },
          [](const WindowAggregateOp& op) {
            return Needs{FollowsArrival(op.calls), op.time >= 0 || op.attached};
          },
          [](const WindowOp& op) {
            return Needs{false, op.time >= 0 && op.shape.kind == WindowShape::Kind::kSession};
          },
          [](const OverOp& op) { return NeedsOf(op.timing); },
          [](const MatchOp& op) { return NeedsOf(op.timing); },
          [](const SortOp& op) { return op.order.empty() ? Needs{true} : NeedsOf(op.timing); },
          [](const KeyedJoinOp& op) {
            return Needs{false, op.times.has_value()};
          },
          [](const TopNOp& op) {
            const bool awaits = op.method == TopNOp::Method::kFirstRow && !op.order.empty();
            return Needs{op.order.empty() || op.latest_wins_ties, op.method == TopNOp::Method::kWindow || awaits};
          },
          [](const auto&) { return Needs(); },
      },
      rel.op);
}

std::optional<int64_t> RowsWanted(const Rel& rel, const Demand& demand) {
  if (rel.As<ProjectOp>() || rel.As<UnionOp>()) return demand.limit;
  const auto* sort = rel.As<SortOp>();
  if (!sort || !sort->order.empty() || !sort->limit) return std::nullopt;
  return sort->offset + std::min(*sort->limit, std::numeric_limits<int64_t>::max() - sort->offset);
}

void Advise(ScanOp& scan, const Demand& demand) {
  scan.exact_watermark = demand.needs.exact_watermark;
  scan.ordered = demand.needs.order || scan.updates || scan.watermark;
  if (scan.updates) return;
  if (scan.description->takes_limit) scan.limit = demand.limit;
  if (!scan.description->takes_filters) return;
  for (const ExprPtr& term : demand.filters) {
    if (ReadsOnly(*term, 0, scan.table->columns_size()) && IsDeterministic(*term) && !CanFail(*term))
      scan.filters.push_back(term);
  }
}

RelPtr WithoutWatermark(const Rel& rel) {
  ScanOp scan = *rel.As<ScanOp>();
  const Exprs columns = scan.columns;
  // Only the event time can be computed, and it is then the last column.
  if (!columns.back()->IsColumn()) scan.columns.pop_back();
  scan.event_time = -1;
  scan.watermark = nullptr;
  const RelPtr plain = WithOp(rel, std::move(scan));
  if (plain->width() == rel.width()) return plain;
  return Build({.op = ProjectOp{columns}, .inputs = {plain}, .schema = rel.schema, .at = rel.at});
}

// Replaces each scan that is run as a source.
Rels RewriteScans(const Rels& roots, const std::vector<Needs>& needs,
                  const std::function<RelPtr(const RelPtr&, const Demand&)>& rewrite) {
  std::unordered_map<const Rel*, Demand> demands;
  for (size_t i = 0; i < roots.size(); ++i) demands[roots[i].get()].Add(needs[i]);
  const Rels nodes = BottomUp(roots);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Rel& rel = **node;
    Demand demand = demands[&rel];
    const std::optional<int64_t> rows = RowsWanted(rel, demand);
    demand.Add(NeedsOf(rel));
    const auto* filter = rel.As<FilterOp>();
    for (const RelPtr& input : rel.inputs)
      demands[input.get()].Add(demand.needs, Conjuncts(filter ? filter->condition : nullptr), rows);
  }
  return RewriteBottomUp(roots, [&](const RelPtr& rel) {
    const auto* scan = rel->As<ScanOp>();
    return scan && !scan->looked_up ? rewrite(rel, demands.at(rel.get())) : rel;
  });
}

}  // namespace

Rels DropUnusedWatermarks(const Rels& roots, const std::vector<Needs>& needs, const OptimizerOptions& options) {
  return RewriteScans(roots, needs, [&](const RelPtr& rel, const Demand& demand) {
    const bool unused = rel->As<ScanOp>()->watermark && (options.batch_mode || !demand.needs.watermark);
    return unused ? WithoutWatermark(*rel) : rel;
  });
}

Rels AdviseScans(const Rels& roots, const std::vector<Needs>& needs) {
  return RewriteScans(roots, needs, [](const RelPtr& rel, const Demand& demand) {
    ScanOp advised = *rel->As<ScanOp>();
    Advise(advised, demand);
    return WithOp(*rel, std::move(advised));
  });
}

}  // namespace millrace::logical
