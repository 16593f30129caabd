#include <algorithm>

#include "taskmanager/operators/aggregates/plans.h"

namespace millrace::aggregates {
namespace {

// Whether each row equals its leader, whose hash it has.
template <typename T>
bool Agree(const T* values, const uint8_t* nulls, RowIndices leaders) {
  bool agree = true;
  for (size_t row = 0; row < leaders.size(); ++row) {
    const RowIndex leader = leaders[row];
    agree &= nulls != nullptr && (nulls[row] | nulls[leader]) != 0 ? nulls[row] == nulls[leader]
                                                                   : values[row] == values[leader];
  }
  return agree;
}

bool Agree(const Column& column, RowIndices leaders) {
  if (column.layout() == Layout::kInt64) return Agree(column.values<int64_t>(), column.nulls(), leaders);
  if (column.layout() == Layout::kString) return Agree(column.values<StringRef>(), column.nulls(), leaders);
  for (size_t row = 0; row < leaders.size(); ++row) {
    if (CompareValues(column, row, column, leaders[row]) != 0) return false;
  }
  return true;
}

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
    const std::vector<ColumnPtr> columns = PickColumns(batch, keys_);
    HashRows(columns, batch.rows, hashes_);
    if (clock_) {
      clock_->ReadSlices(batch, slices_);
      const int64_t closed = clock_->ClosedBy(context_.watermark());
      bool may_be_late = false;
      for (size_t row = 0; row < batch.rows; ++row) {
        hashes_[row] += static_cast<uint64_t>(slices_[row]) * 0x9e3779b97f4a7c15;
        may_be_late |= slices_[row] <= closed;
      }
      // Late rows are counted one by one.
      if (may_be_late) return false;
    }
    GroupByHash();
    if (3 * firsts_.size() > batch.rows) rows_to_skip_ = kPause * static_cast<int64_t>(batch.rows);
    return firsts_.size() < batch.rows && (!clock_ || Agree(slices_.data(), nullptr, leaders_)) &&
           std::ranges::all_of(columns, [&](const ColumnPtr& column) { return Agree(*column, leaders_); });
  }

  // Without a branch on whether a row starts a group, which cannot be predicted.
  void GroupByHash() {
    const size_t rows = hashes_.size();
    const size_t mask = std::bit_ceil(2 * rows) - 1;
    table_.assign(mask + 1, kNullRow);
    leaders_.resize(rows);
    groups_.resize(rows);
    firsts_.resize(rows + 1);
    uint32_t count = 0;
    for (RowIndex row = 0; row < rows; ++row) {
      size_t slot = (hashes_[row] >> 32) & mask;
      RowIndex leader = std::min(table_[slot], row);
      while (hashes_[leader] != hashes_[row]) leader = std::min(table_[slot = (slot + 1) & mask], row);
      table_[slot] = leaders_[row] = leader;
      groups_[row] = count;
      groups_[row] = groups_[leader];
      firsts_[count] = row;
      count += leader == row;
    }
    firsts_.resize(count);
  }

  OperatorContext& context_;
  Aggregator aggregator_;
  std::vector<int> keys_;
  bool can_combine_;
  std::optional<WindowClock> clock_;
  int64_t rows_to_skip_ = 0;
  ColumnPtr no_partials_;

  std::vector<uint64_t> hashes_;
  std::vector<int64_t> slices_;
  std::vector<RowIndex> table_;
  std::vector<RowIndex> leaders_;  // For each row, the first of its group.
  std::vector<uint32_t> groups_;   // Of each row.
  std::vector<RowIndex> firsts_;   // Of each group.
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Operator> MakeLocalAggregate(const AggregatePlan& plan, OperatorContext& context) {
  return std::make_unique<LocalAggregate>(plan, context);
}

}  // namespace millrace::aggregates
