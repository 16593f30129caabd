#include "common/columns/column_builder.h"
#include "common/functions/bind.h"
#include "taskmanager/operators/joins/join_operators.h"
#include "taskmanager/operators/joins/regular_join.h"

namespace millrace::joins {
namespace {

// 1 for each row with a NULL in any of these columns.
std::vector<uint8_t> AnyNull(const Batch& batch, const std::vector<int>& positions) {
  std::vector<uint8_t> any(batch.rows);
  for (const int position : positions) {
    const uint8_t* nulls = batch.columns[position]->nulls();
    for (size_t row = 0; nulls != nullptr && row < batch.rows; ++row) any[row] |= nulls[row];
  }
  return any;
}

Batch WithColumn(Batch batch, ColumnPtr column) {
  batch.columns.push_back(std::move(column));
  return batch;
}

// IN and NOT IN over nullable values, as two hash joins, so that no NULL is compared with every row.
//
// The first finds the left rows with an equal right row. The second finds, among the others, those for which some
// comparison is unknown. Its extra key says whether a left row has a NULL: one that has meets every right row, and one
// that has not meets only the right rows that have.
class NullAwareJoin final : public Operator {
 public:
  NullAwareJoin(const proto::Join& join, OperatorContext& context)
      : context_(context),
        shape_(ShapeOf(join.spec(), context)),
        values_{FromProto(join.left_values()), FromProto(join.right_values())},
        left_width_(static_cast<int>(shape_.types[kLeft].size())),
        right_width_(static_cast<int>(shape_.types[kRight].size())),
        marks_(shape_.kind == JoinKind::kMark),
        equal_(EqualShape(), {context.input_updates(kLeft), context.input_updates(kRight)}, "equal-", context,
               [this](const Batch& batch) { PassOn(batch); }),
        unknown_(UnknownShape(), {equal_.shows_early(), context.input_updates(kRight)}, "unknown-", context,
                 [this](const Batch& batch) { Emit(batch); }) {}

  void Process(int port, const Batch& batch) override {
    equal_.Process(port, batch);
    if (port == kLeft) return;
    unknown_.Process(kRight, WithColumn(batch, FlagColumn(std::vector<uint8_t>(batch.rows, 1))));
    std::vector<RowIndex> rows;
    TrueRows(*FlagColumn(AnyNull(batch, values_[kRight])), rows);
    if (rows.empty()) return;
    unknown_.Process(kRight, WithColumn(Gather(batch, rows), FlagColumn(std::vector<uint8_t>(rows.size(), 0))));
  }

  void OnInputEnd(int port) override {
    if (port == kRight) unknown_.OnInputEnd(kRight);
    equal_.OnInputEnd(port);
  }

  void OnWatermark(int64_t watermark) override {
    equal_.OnWatermark(watermark);
    unknown_.OnWatermark(watermark);
  }

 private:
  // Gives the left columns, and for MARK whether an equal row exists.
  JoinShape EqualShape() const {
    JoinShape shape = shape_;
    for (const int side : {kLeft, kRight}) {
      shape.keys[side].insert(shape.keys[side].end(), values_[side].begin(), values_[side].end());
    }
    shape.output.clear();
    for (int column = 0; column < left_width_; ++column) shape.output.push_back(column);
    if (marks_) shape.output.push_back(left_width_ + right_width_);
    return shape;
  }

  // Gives the operator's output, where the mark is the first join's; and for MARK whether that is unknown.
  JoinShape UnknownShape() const {
    JoinShape shape = shape_;
    if (marks_) shape.types[kLeft].push_back(Type::Boolean());
    for (const int side : {kLeft, kRight}) {
      shape.keys[side].push_back(static_cast<int>(shape.types[side].size()));
      shape.types[side].push_back(Type::Boolean());
    }
    const int first_right = static_cast<int>(shape.types[kLeft].size());
    shape.condition = UnknownCondition(first_right);
    for (int& position : shape.output) position = std::min(position, left_width_);
    if (marks_) shape.output.push_back(first_right + right_width_ + 1);
    return shape;
  }

  // With several values, one pair that differs makes the comparison FALSE whatever is NULL.
  ExprPtr UnknownCondition(int first_right) const {
    std::vector<ExprPtr> terms;
    if (shape_.condition) {
      terms.push_back(RewriteExpr(shape_.condition, [&](const ExprPtr& expr) {
        const bool moves = expr->IsColumn() && expr->column >= left_width_;
        return moves ? ColumnRef(expr->column - left_width_ + first_right, expr->type) : nullptr;
      }));
    }
    for (size_t i = 0; values_[kLeft].size() > 1 && i < values_[kLeft].size(); ++i) {
      const int left = values_[kLeft][i];
      const int right = values_[kRight][i];
      const ExprPtr equal = BindCall("=", {ColumnRef(left, shape_.types[kLeft][left]),
                                           ColumnRef(first_right + right, shape_.types[kRight][right])});
      terms.push_back(BindCall("IS NOT FALSE", {equal}));
    }
    return terms.empty() ? nullptr : terms.size() == 1 ? terms[0] : BindCall("AND", terms);
  }

  void PassOn(const Batch& batch) {
    ColumnPtr has_null = FlagColumn(AnyNull(batch, values_[kLeft]));
    // A row that is IN has a NULL key here, and so meets nothing.
    if (marks_) has_null = WithNulls(has_null, batch.columns.back()->values<uint8_t>());
    unknown_.Process(kLeft, WithColumn(batch, has_null));
  }

  void Emit(Batch batch) {
    if (marks_) {
      const ColumnPtr unknown = batch.columns.back();
      batch.columns.pop_back();
      for (size_t i = 0; i < batch.columns.size(); ++i) {
        if (shape_.output[i] >= left_width_) batch.columns[i] = WithNulls(batch.columns[i], unknown->values<uint8_t>());
      }
    }
    context_.Emit(batch);
  }

  OperatorContext& context_;
  JoinShape shape_;
  std::array<std::vector<int>, 2> values_;
  int left_width_;
  int right_width_;
  bool marks_;
  RegularJoin equal_;
  RegularJoin unknown_;
};

}  // namespace

std::unique_ptr<Operator> MakeNullAwareJoin(const proto::Join& join, OperatorContext& context) {
  return std::make_unique<NullAwareJoin>(join, context);
}

}  // namespace millrace::joins
