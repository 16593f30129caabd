#include "taskmanager/operators/aggregates/plans.h"

// The operators without state that give each row once for each of its grouping sets or windows.
namespace millrace::aggregates {
namespace {

class Expand final : public Operator {
 public:
  Expand(const std::vector<std::vector<ExprPtr>>& projections, OperatorContext& context) : context_(context) {
    for (const std::vector<ExprPtr>& projection : projections) evaluators_.emplace_back(projection, context.eval());
  }

  void Process(int /*port*/, const Batch& batch) override {
    for (Evaluator& evaluator : evaluators_) context_.Emit({batch.rows, evaluator.Evaluate(batch), batch.changes});
  }

 private:
  OperatorContext& context_;
  std::vector<Evaluator> evaluators_;
};

class WindowTable final : public Operator {
 public:
  WindowTable(const WindowPlan& window, OperatorContext& context)
      : context_(context), window_(window), clock_(window, context) {}

  void Process(int /*port*/, const Batch& batch) override {
    clock_.ReadSlices(batch, slices_);
    for (RowIndex row = 0; row < batch.rows; ++row) {
      const int64_t slice = slices_[row];
      if (slice == WindowClock::kNoTime) continue;
      if (!window_.overlaps()) {
        Append(row, slice);
        continue;
      }
      for (int64_t end = window_.EndFrom(slice), last = window_.LastEndFor(slice - 1); end <= last;
           end += window_.step) {
        Append(row, end);
        if (rows_.size() == kBatchRows) Emit(Gather(batch, rows_));
      }
    }
    Emit(!window_.overlaps() && rows_.size() == batch.rows ? batch : Gather(batch, rows_));
  }

 private:
  void Append(RowIndex row, int64_t end) {
    rows_.push_back(row);
    columns_.Append(window_.StartOf(end), end, clock_.TimeOf(end));
  }
  void Emit(Batch batch) {
    columns_.FinishInto(batch);
    rows_.clear();
    context_.Emit(batch);
  }

  OperatorContext& context_;
  WindowPlan window_;
  WindowClock clock_;
  WindowColumns columns_;
  std::vector<int64_t> slices_;
  std::vector<RowIndex> rows_;
};

}  // namespace

std::unique_ptr<Operator> MakeExpand(const std::vector<std::vector<ExprPtr>>& projections, OperatorContext& context) {
  return std::make_unique<Expand>(projections, context);
}

std::unique_ptr<Operator> MakeWindowTable(const WindowPlan& window, OperatorContext& context) {
  return std::make_unique<WindowTable>(window, context);
}

}  // namespace millrace::aggregates
