#include "taskmanager/operators/joins/band.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/functions/analysis.h"
#include "common/rows/sort_key.h"

namespace millrace::joins {
namespace {

// lesser <= greater, where each reads the kept columns of one side.
struct Inequality {
  ExprPtr lesser;
  ExprPtr greater;
};

// The expression over one side's kept columns, or nullptr if it reads anything else or nothing.
ExprPtr OverSide(const JoinPlan& plan, int side, const ExprPtr& expr) {
  const std::vector<int>& kept = plan.kept(side).positions();
  const int first = side == kLeft ? 0 : static_cast<int>(plan.shape().types[kLeft].size());
  bool reads_side = false;
  bool reads_other = false;
  const ExprPtr moved = RewriteExpr(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (!part->IsColumn()) return nullptr;
    const auto found = std::ranges::find(kept, part->column - first);
    (found != kept.end() ? reads_side : reads_other) = true;
    return ColumnRef(static_cast<int>(found - kept.begin()), part->type);
  });
  return reads_side && !reads_other ? moved : nullptr;
}

// Files the inequalities among the terms of an AND under the side of their lesser operand.
void Collect(const JoinPlan& plan, const Expr& term, std::array<std::vector<Inequality>, 2>& found) {
  if (term.IsCall("AND")) {
    for (const ExprPtr& arg : term.args) Collect(plan, *arg, found);
    return;
  }
  const bool ascends = term.IsCall("<") || term.IsCall("<=");
  if (!ascends && !term.IsCall(">") && !term.IsCall(">=")) return;
  if (term.args[0]->type.IsNested() || term.args[0]->type.layout() == Layout::kByte || CanFail(term)) return;
  for (const int side : {kLeft, kRight}) {
    Inequality inequality{OverSide(plan, side, term.args[ascends ? 0 : 1]),
                          OverSide(plan, Opposite(side), term.args[ascends ? 1 : 0])};
    if (inequality.lesser && inequality.greater) found[side].push_back(std::move(inequality));
  }
}

// Moves to the front two inequalities that bound the same value from below and above, if there are such.
void PreferBetween(std::array<std::vector<Inequality>, 2>& found) {
  for (Inequality& a : found[kLeft]) {
    for (Inequality& b : found[kRight]) {
      if (!SameExpr(*a.lesser, *b.greater) && !SameExpr(*a.greater, *b.lesser)) continue;
      std::swap(a, found[kLeft][0]);
      std::swap(b, found[kRight][0]);
      return;
    }
  }
}

// A number that never falls as the value rises.
int64_t RankOf(const Column& column, bool is_timestamp, size_t row) {
  if (column.IsNull(row)) return 0;
  switch (column.layout()) {
    case Layout::kInt128: {
      const Int128 value = column.values<Int128>()[row];
      return is_timestamp ? MillisOf(value) : static_cast<int64_t>(std::clamp<Int128>(value, INT64_MIN, INT64_MAX));
    }
    case Layout::kDouble: {
      const double value = column.values<double>()[row];
      const auto magnitude = std::bit_cast<int64_t>(std::fabs(value));
      return std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude;
    }
    case Layout::kString: {
      uint64_t first_bytes = 0;
      column.text(row).copy(reinterpret_cast<char*>(&first_bytes), sizeof first_bytes);
      return FromSortable(first_bytes);
    }
    default:
      return column.values<int64_t>()[row];
  }
}

}  // namespace

std::unique_ptr<Band> Band::Of(const JoinPlan& plan, const EvalContext& eval) {
  std::array<std::vector<Inequality>, 2> found;
  if (plan.has_condition()) Collect(plan, *plan.shape().condition, found);
  if (found[kLeft].empty() && found[kRight].empty()) return nullptr;
  PreferBetween(found);
  auto band = std::make_unique<Band>();
  for (const int side : {kLeft, kRight}) {
    // A side that is only ever the greater has its one value at both ends.
    std::vector<ExprPtr> ends{found[side].empty() ? found[Opposite(side)][0].greater : found[side][0].lesser};
    if (!found[Opposite(side)].empty()) ends.push_back(found[Opposite(side)][0].greater);
    Evaluator evaluator(ends, eval);
    band->sides_.push_back({std::move(ends), std::move(evaluator)});
  }
  return band;
}

void Band::Measure(int side, const Batch& rows, std::vector<Range>& ranges) {
  const std::vector<ColumnPtr> ends = sides_[side].evaluator.Evaluate(rows);
  ranges.assign(rows.rows, {0, INT64_MAX});
  for (size_t end = 0; end < ends.size(); ++end) {
    const bool is_timestamp = sides_[side].ends[end]->type.IsTimestamp();
    for (size_t row = 0; row < rows.rows; ++row) {
      (end == 0 ? ranges[row].low : ranges[row].high) = RankOf(*ends[end], is_timestamp, row);
    }
  }
}

}  // namespace millrace::joins
