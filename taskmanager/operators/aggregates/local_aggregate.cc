#include <algorithm>

#include "taskmanager/operators/aggregates/plans.h"

namespace millrace::aggregates {
namespace {

// Combines the rows of each batch before the shuffle: a group's first row goes on, with a partial result for them all.
// It holds nothing between batches, so it adds no latency and has nothing to do at a barrier.
class LocalAggregate final : public Operator {
 public:
  LocalAggregate(const AggregatePlan& plan, OperatorContext& context)
      : context_(context),
        aggregator_(plan.calls, context.input_schema(0), Removal::kNone),
        keys_(plan.keys),
        can_combine_(!context.input_updates(0) && !(plan.window && plan.window->kind == WindowPlan::Kind::kSession)) {
    for (const int column : aggregator_.ColumnsOutsidePartial()) keys_.push_back(column);
    if (plan.window && plan.window->start_column >= 0) keys_.push_back(plan.window->start_column);
    if (plan.window && !plan.window->in_processing_time()) clock_.emplace(*plan.window, context);
    std::vector<Type> types = TypesAt(context.input_schema(0), keys_);
    if (clock_) types.push_back(Type::BigInt());
    encoder_.emplace(types);
  }

  void Process(int /*port*/, const Batch& batch) override {
    if (!can_combine_ || batch.rows < kFewestRows || (rows_to_skip_ -= static_cast<int64_t>(batch.rows)) > 0 ||
        !FindGroups(batch)) {
      return PassOn(batch);
    }
    const size_t size = aggregator_.partial_size();
    ColumnBuilder partials(Type::Bytes(), firsts_.size());
    char* bytes =
        static_cast<char*>(std::memset(partials.AllocateText(firsts_.size() * size), 0, firsts_.size() * size));
    steps_.resize(batch.rows);
    for (RowIndex row = 0; row < batch.rows; ++row)
      steps_[row] = {{bytes + groups_[row] * size, nullptr}, row, Step::kAdd};
    aggregator_.Load(batch);
    aggregator_.AddToPartials(steps_);
    for (size_t group = 0; group < firsts_.size(); ++group) partials.Append(StringRef(bytes + group * size, size));

    Batch combined = Gather(batch, firsts_);
    combined.columns.push_back(partials.Finish());
    context_.Emit(combined);
  }

 private:
  static constexpr size_t kFewestRows = 4;
  // After a batch that did not shrink to a third, so many times its rows pass as they are.
  static constexpr int64_t kPause = 64;

  void PassOn(Batch batch) {
    if (!no_partials_ || no_partials_->size() < batch.rows) no_partials_ = NullColumn(Type::Bytes(), batch.rows);
    batch.columns.push_back(Slice(no_partials_, 0, batch.rows));
    context_.Emit(batch);
  }

  // False if the rows had better stay apart.
  bool FindGroups(const Batch& batch) {
    rows_to_skip_ = 0;
    std::vector<ColumnPtr> columns = PickColumns(batch, keys_);
    if (clock_) {
      clock_->ReadSlices(batch, slices_);
      // Late rows are counted one by one.
      if (std::ranges::min(slices_) <= clock_->ClosedBy(context_.watermark())) return false;
      ColumnBuilder slices(Type::BigInt());
      slices.Resize(batch.rows);
      std::ranges::copy(slices_, slices.values<int64_t>());
      columns.push_back(slices.Finish());
    }
    encoder_->Encode(columns, batch.rows, encoded_);

    const size_t mask = std::bit_ceil(2 * batch.rows) - 1;
    table_.assign(mask + 1, kNullRow);
    groups_.resize(batch.rows);
    firsts_.clear();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      size_t slot = (encoded_.hashes[row] >> 24) & mask;
      while (table_[slot] != kNullRow && encoded_.rows[table_[slot]] != encoded_.rows[row]) slot = (slot + 1) & mask;
      if (table_[slot] != kNullRow) {
        groups_[row] = groups_[table_[slot]];
        continue;
      }
      table_[slot] = row;
      groups_[row] = static_cast<uint32_t>(firsts_.size());
      firsts_.push_back(row);
    }
    if (3 * firsts_.size() > batch.rows) rows_to_skip_ = kPause * static_cast<int64_t>(batch.rows);
    return firsts_.size() < batch.rows;
  }

  OperatorContext& context_;
  Aggregator aggregator_;
  std::vector<int> keys_;
  bool can_combine_;
  std::optional<WindowClock> clock_;
  std::optional<KeyEncoder> encoder_;
  int64_t rows_to_skip_ = 0;
  ColumnPtr no_partials_;

  Keys encoded_;
  std::vector<int64_t> slices_;
  std::vector<RowIndex> table_;
  std::vector<uint32_t> groups_;  // Of each row.
  std::vector<RowIndex> firsts_;  // Of each group.
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Operator> MakeLocalAggregate(const AggregatePlan& plan, OperatorContext& context) {
  return std::make_unique<LocalAggregate>(plan, context);
}

}  // namespace millrace::aggregates
