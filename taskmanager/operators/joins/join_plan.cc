#include "taskmanager/operators/joins/join_plan.h"

#include <algorithm>

namespace millrace::joins {
namespace {

int IndexOf(const std::vector<int>& positions, int position) {
  const auto found = std::ranges::find(positions, position);
  return found == positions.end() ? -1 : static_cast<int>(found - positions.begin());
}

std::vector<Type> PickTypes(const std::vector<Type>& all, const std::vector<int>& positions) {
  std::vector<Type> types;
  for (const int position : positions) types.push_back(all[position]);
  return types;
}

std::vector<int> ColumnsOf(const ExprPtr& condition) {
  std::vector<int> columns;
  if (!condition) return columns;
  VisitExpr(*condition, [&](const Expr& expr) {
    if (expr.IsColumn()) AddMissing(columns, {expr.column});
  });
  return columns;
}

KeptColumns KeptOf(const JoinShape& shape, int side) {
  std::vector<int> joined = shape.output;
  AddMissing(joined, ColumnsOf(shape.condition));
  const int first = side == kLeft ? 0 : static_cast<int>(shape.types[kLeft].size());
  std::vector<int> positions = shape.also_kept[side];
  for (const int position : joined) {
    if (position >= first && position - first < std::ssize(shape.types[side])) {
      AddMissing(positions, {position - first});
    }
  }
  // Keys go last, since a key's rows are sorted by their bytes and the first few should tell them apart.
  const auto rank = [&](int position) { return std::pair(IndexOf(shape.keys[side], position) >= 0, position); };
  std::ranges::sort(positions, {}, rank);
  return {shape.types[side], std::move(positions)};
}

void ClearWhereNull(const Column& column, std::vector<uint8_t>& seeks) {
  const uint8_t* nulls = column.nulls();
  if (nulls == nullptr) return;
  for (size_t row = 0; row < seeks.size(); ++row) seeks[row] &= nulls[row] ^ 1;
}

}  // namespace

void AddMissing(std::vector<int>& positions, const std::vector<int>& more) {
  for (const int position : more) {
    if (IndexOf(positions, position) < 0) positions.push_back(position);
  }
}

void ReadTimes(const Column& column, std::vector<int64_t>& times, std::vector<uint8_t>& seeks) {
  times.resize(column.size());
  std::transform(column.values<Int128>(), column.values<Int128>() + column.size(), times.begin(), MillisOf);
  ClearWhereNull(column, seeks);
}

KeptColumns::KeptColumns(const std::vector<Type>& all, std::vector<int> positions)
    : positions_(std::move(positions)), codec_(PickTypes(all, positions_)) {}

JoinPlan::JoinPlan(JoinShape shape, const EvalContext& eval, EmitBatch emit)
    : shape_(std::move(shape)),
      kept_{KeptOf(shape_, kLeft), KeptOf(shape_, kRight)},
      key_encoder_(PickTypes(shape_.types[kLeft], shape_.keys[kLeft]), shape_.routing_keys),
      output_(Assemble(shape_.output)),
      emit_(std::move(emit)) {
  shape_.null_safe.resize(shape_.keys[kLeft].size());
  if (!shape_.condition) return;
  const std::vector<int> columns = ColumnsOf(shape_.condition);
  condition_input_ = Assemble(columns);
  const ExprPtr condition = RewriteExpr(shape_.condition, [&](const ExprPtr& expr) {
    return expr->IsColumn() ? ColumnRef(IndexOf(columns, expr->column), expr->type) : nullptr;
  });
  condition_.emplace(std::vector{condition}, eval);
}

Assembly JoinPlan::Assemble(const std::vector<int>& joined_positions) const {
  const int left_width = static_cast<int>(shape_.types[kLeft].size());
  const int mark = left_width + static_cast<int>(shape_.types[kRight].size());
  Assembly assembly;
  for (const int joined : joined_positions) {
    const int position = static_cast<int>(assembly.width++);
    if (joined == mark) {
      assembly.mark_positions.push_back(position);
      continue;
    }
    const int side = joined < left_width ? kLeft : kRight;
    assembly.picks[side].push_back({IndexOf(kept_[side].positions(), joined - side * left_width), position});
  }
  return assembly;
}

bool JoinPlan::Tracks(int side) const {
  if (shape_.kind == JoinKind::kInner) return false;
  return shape_.kind == JoinKind::kFullOuter || side == (shape_.kind == JoinKind::kRightOuter ? kRight : kLeft);
}

void JoinPlan::Prepare(int side, const Batch& batch, JoinInput& input) const {
  input.rows = kept_[side].Of(batch);
  const std::vector<ColumnPtr> keys = PickColumns(batch, shape_.keys[side]);
  input.keys.Encode(key_encoder_, keys, batch.rows);
  input.seeks.assign(batch.rows, 1);
  for (size_t key = 0; key < keys.size(); ++key) {
    if (!shape_.null_safe[key]) ClearWhereNull(*keys[key], input.seeks);
  }
}

void JoinPlan::Test(const Batch& pairs, std::vector<RowIndex>& passing) {
  TrueRows(*condition_->Evaluate(pairs)[0], passing);
}

}  // namespace millrace::joins
