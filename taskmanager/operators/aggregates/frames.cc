#include "taskmanager/operators/aggregates/frames.h"

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "common/values/calendar.h"
#include "common/values/decimal.h"

namespace millrace::aggregates {
namespace {

using enum AggregateId;

// Where a row stands. Ranges do not include their ends.
struct Place {
  RowIndex row;
  RowIndex begin;
  RowIndex end;
  RowIndex first_peer;
  RowIndex peers_end;
  RowIndex dense_rank;
};

template <typename Visit>
void ForEachPlace(const SortedRows& rows, Visit visit) {
  Place place{};
  auto next_partition = rows.partition_ends.begin();
  for (const RowIndex peers_end : rows.peer_ends) {
    if (place.row == place.end) place = {.row = place.row, .begin = place.row, .end = *next_partition++};
    place.first_peer = place.row;
    place.peers_end = peers_end;
    for (++place.dense_rank; place.row < peers_end; ++place.row) visit(place);
  }
}

// The larger tiles come first.
int64_t TileOf(int64_t index, int64_t rows, int64_t tiles) {
  const int64_t size = rows / tiles;
  const int64_t in_larger = rows % tiles * (size + 1);
  return 1 + (index < in_larger ? index / (size + 1) : rows % tiles + (index - in_larger) / size);
}

ColumnPtr EvaluatePosition(const Call& call, const SortedRows& rows) {
  const AggregateId id = call.function.id;
  const int64_t constant = call.function.constant ? *AsInt64(*call.function.constant) : 0;
  if (id == kLag || id == kLead) {
    std::vector<RowIndex> sources(rows.batch.rows);
    ForEachPlace(rows, [&](const Place& at) {
      const int64_t source = at.row + (id == kLag ? -constant : constant);
      sources[at.row] = source >= at.begin && source < at.end ? static_cast<RowIndex>(source) : kNullRow;
    });
    return Shifted(call, rows.batch, std::move(sources));
  }
  ColumnBuilder results(call.function.type, rows.batch.rows);
  ForEachPlace(rows, [&](const Place& at) {
    const double size = at.end - at.begin;
    if (id == kRowNumber) results.Append<int64_t>(at.row - at.begin + 1);
    if (id == kRank) results.Append<int64_t>(at.first_peer - at.begin + 1);
    if (id == kDenseRank) results.Append<int64_t>(at.dense_rank);
    if (id == kPercentRank) results.Append((at.first_peer - at.begin) / std::max(size - 1, 1.0));
    if (id == kCumeDist) results.Append((at.peers_end - at.begin) / size);
    if (id == kNtile) results.Append(TileOf(at.row - at.begin, at.end - at.begin, constant));
  });
  return results.Finish();
}

double RealOf(const Expr& number) {
  if (number.type.IsFloating()) return number.literal->values<double>()[0];
  if (number.type.id() == TypeId::kDecimal)
    return DecimalToDouble(number.literal->values<Int128>()[0], number.type.scale());
  return static_cast<double>(*AsInt64(number));
}

// A RANGE offset in the units of the values that are sorted. Rounding it inwards keeps the same rows in the frame.
Int128 ExactOffset(const Expr& offset, const Type& sorted, bool rounds_up) {
  Int128 amount = 0;
  Int128 unit = 1;
  if (!sorted.IsNumeric()) {
    const int64_t millis = *AsInt64(offset);
    if (sorted.IsTimestamp()) return MakeTimestamp(millis);
    amount = sorted.id() == TypeId::kTime ? Int128{millis} * kNanosPerMilli : millis;
    unit = sorted.id() == TypeId::kDate ? kMillisPerDay : 1;
  } else {
    constexpr DecimalShape kFromReal{Type::kMaxDecimalPrecision, 12};
    const Int128 highest = kPowersOfTen[Type::kMaxDecimalPrecision];
    const int scale = offset.type.IsFloating() ? kFromReal.scale : offset.type.scale();
    if (!offset.type.IsFloating()) {
      amount = offset.type.IsInteger() ? *AsInt64(offset) : offset.literal->values<Int128>()[0];
    } else if (!DoubleToDecimal(RealOf(offset), kFromReal, amount)) {
      return highest;
    }
    unit = kPowersOfTen[std::max(scale - sorted.scale(), 0)];
    if (__builtin_mul_overflow(amount, kPowersOfTen[std::max(sorted.scale() - scale, 0)], &amount)) return highest;
  }
  return amount / unit + (rounds_up && amount % unit != 0 ? 1 : 0);
}

// The sign of a - b - distance, which may not fit.
int Exceeds(Int128 a, Int128 b, Int128 distance) {
  Int128 limit;
  if (__builtin_add_overflow(b, distance, &limit)) return distance > 0 ? -1 : 1;
  return a < limit ? -1 : a > limit;
}
int Exceeds(double a, double b, double distance) { return a < b + distance ? -1 : a > b + distance; }

// For each row, the first whose value is `distance` or more beyond its own; for an upper bound, more than that.
// NULL and NaN are at no distance from anything but their peers.
template <typename Value, typename Distance>
void FindRangeBounds(const SortedRows& rows, const Column& column, bool descending, Distance distance, bool upper,
                     std::vector<RowIndex>& bounds) {
  const Value* values = column.values<Value>();
  const auto value_at = [&](RowIndex row) { return descending ? -Distance{values[row]} : Distance{values[row]}; };
  const auto is_unknown = [&](RowIndex row) {
    return column.IsNull(row) || std::isnan(static_cast<double>(values[row]));
  };
  RowIndex bound = 0;
  ForEachPlace(rows, [&](const Place& at) {
    if (is_unknown(at.row)) {
      bounds[at.row] = upper ? at.peers_end : at.first_peer;
      bound = at.peers_end;
      return;
    }
    bound = std::max(bound, at.begin);
    while (bound < at.end && !is_unknown(bound) && Exceeds(value_at(bound), value_at(at.row), distance) < int{upper})
      ++bound;
    bounds[at.row] = bound;
  });
}

}  // namespace

ColumnPtr Shifted(const Call& call, const Batch& batch, std::vector<RowIndex> sources) {
  const ColumnPtr& values = batch.columns[call.args[0]];
  if (call.args.size() == 1) return GatherOrNull(*values, sources);
  for (size_t row = 0; row < sources.size(); ++row) {
    if (sources[row] == kNullRow) sources[row] = static_cast<RowIndex>(batch.rows + row);
  }
  const ColumnPtr parts[] = {values, batch.columns[call.args[1]]};
  return Gather(*Concatenate(parts), sources);
}

FrameEvaluator::FrameEvaluator(const OverPlan& plan, OperatorContext& context)
    : plan_(plan), schema_(context.input_schema(0)) {
  for (const FramePlan& frame : plan.frames) {
    const Aggregator& aggregator = aggregators_.emplace_back(frame.calls, schema_, frame.removal());
    scratch_.emplace_back(aggregator, context, fmt::format("frame {}", scratch_.size()));
  }
}

std::vector<ColumnPtr> FrameEvaluator::Evaluate(const SortedRows& rows) {
  std::vector<ColumnPtr> results(plan_.results);
  for (const auto& [call, output] : plan_.position_calls) results[output] = EvaluatePosition(call, rows);
  for (size_t frame = 0; frame < plan_.frames.size(); ++frame) EvaluateFrame(rows, frame, results);
  return results;
}

// For each row, the first row of its frame, or the one after the last.
std::vector<RowIndex> FrameEvaluator::FindBounds(const SortedRows& rows, const FramePlan& frame, bool upper) const {
  const Bound& bound = upper ? frame.upper : frame.lower;
  const int sign = bound.kind == Bound::Kind::kPreceding ? -1 : 1;
  std::vector<RowIndex> bounds(rows.batch.rows);
  if (bound.kind == Bound::Kind::kUnbounded) {
    ForEachPlace(rows, [&](const Place& at) { bounds[at.row] = upper ? at.end : at.begin; });
  } else if (frame.rows) {
    const int64_t distance = bound.offset ? sign * std::min<int64_t>(*AsInt64(*bound.offset), kNullRow) : 0;
    ForEachPlace(rows, [&](const Place& at) {
      bounds[at.row] = static_cast<RowIndex>(std::clamp<int64_t>(at.row + distance + upper, at.begin, at.end));
    });
  } else if (bound.kind == Bound::Kind::kCurrentRow) {
    ForEachPlace(rows, [&](const Place& at) { bounds[at.row] = upper ? at.peers_end : at.first_peer; });
  } else {
    const SortColumn sort = plan_.order.at(0);
    const Column& column = *rows.batch.columns[sort.column];
    if (column.layout() == Layout::kDouble) {
      FindRangeBounds<double>(rows, column, sort.descending, sign * RealOf(*bound.offset), upper, bounds);
    } else {
      const Int128 distance = sign * ExactOffset(*bound.offset, schema_[sort.column].type, (sign < 0) == upper);
      const auto find =
          column.layout() == Layout::kInt64 ? FindRangeBounds<int64_t, Int128> : FindRangeBounds<Int128, Int128>;
      find(rows, column, sort.descending, distance, upper, bounds);
    }
  }
  return bounds;
}

void FrameEvaluator::EvaluateFrame(const SortedRows& rows, size_t index, std::vector<ColumnPtr>& results) {
  const FramePlan& frame = plan_.frames[index];
  Aggregator& aggregator = aggregators_[index];
  const std::vector<RowIndex> lower = FindBounds(rows, frame, false);
  const std::vector<RowIndex> upper = FindBounds(rows, frame, true);
  const Group* next_group = scratch_[index].Make(rows.partition_ends.size()).data();
  aggregator.Load(rows.batch);

  std::vector<Step> steps;
  std::vector<std::vector<ColumnPtr>> parts(frame.calls.size());
  const auto run = [&] {
    std::vector<ColumnPtr> columns = aggregator.Run(steps, scratch_[index].state());
    for (size_t call = 0; call < parts.size(); ++call) {
      if (columns[call]) parts[call].push_back(std::move(columns[call]));
    }
    steps.clear();
  };
  Group group{};
  const auto take = [&](RowIndex row, int32_t weight) {
    steps.push_back({group, row, weight});
    if (steps.size() == kBatchRows) run();
  };

  // Rows with one frame share one result.
  std::vector<RowIndex> result_of_row(rows.batch.rows);
  RowIndex reads = 0;
  RowIndex begin = 0;
  RowIndex end = 0;
  ForEachPlace(rows, [&](const Place& at) {
    const RowIndex new_end = std::max(lower[at.row], upper[at.row]);
    if (at.row == at.begin) {
      group = *next_group++;
      begin = end = lower[at.row];
    }
    if (at.row == at.begin || begin < lower[at.row] || end < new_end) {
      for (; end < new_end; ++end) take(end, Step::kAdd);
      for (; begin < lower[at.row]; ++begin) take(begin, Step::kRemove);
      take(0, Step::kRead);
      ++reads;
    }
    result_of_row[at.row] = reads - 1;
  });
  run();
  scratch_[index].Release();

  for (size_t call = 0; call < parts.size(); ++call) {
    const ColumnPtr column = Concatenate(parts[call]);
    results[frame.outputs[call]] = reads == rows.batch.rows ? column : Gather(*column, result_of_row);
  }
}

}  // namespace millrace::aggregates
