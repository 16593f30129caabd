#include "taskmanager/operators/aggregates/grouping.h"

namespace millrace::aggregates {
namespace {

// Emits every group once, at the end.
class BatchAggregate final : public Operator {
 public:
  BatchAggregate(const AggregatePlan& plan, OperatorContext& context)
      : context_(context),
        grouping_(plan, context),
        state_(grouping_.aggregator().DeclareSlices(context.state(), "groups").At(0)),
        has_keys_(!plan.keys.empty()) {}

  void Process(int /*port*/, const Batch& batch) override {
    grouping_.Load(batch);
    grouping_.ApplyAll(state_);
  }

  void Finish() override {
    if (!has_keys_ && context_.info().subtask == 0) state_.FindOrInsert(kOnlyKey);
    std::vector<Entry*> filled;
    state_.Scan([&](std::span<Entry* const> entries) {
      filled.clear();
      for (Entry* entry : entries) {
        if (!has_keys_ || Aggregator::RowsIn(entry->data()) > 0) filled.push_back(entry);
      }
      if (!filled.empty()) context_.Emit(grouping_.Read(filled));
    });
  }

 private:
  OperatorContext& context_;
  Grouping grouping_;
  KeyedState& state_;
  bool has_keys_;
};

// Emits, for each batch, one change for each group whose results it changed.
class StreamAggregate final : public Operator {
 public:
  StreamAggregate(const AggregatePlan& plan, OperatorContext& context)
      : context_(context),
        grouping_(plan, context),
        state_(grouping_.aggregator().DeclareSlices(context.state(), "groups", context.state_ttl_ms(0)).At(0)),
        key_columns_(plan.keys),
        has_calls_(!plan.calls.empty()),
        // Where state expires, an update that changes nothing still keeps the state downstream alive.
        always_updates_(has_calls_ && (context.state_ttl_ms(0) > 0 ||
                                       (!context.input_updates(0) && grouping_.aggregator().shows_rows()))),
        reads_before_(has_calls_ && (!always_updates_ || context.needs_update_before() || context.input_updates(0))) {}

  void Process(int /*port*/, const Batch& batch) override {
    state_.FindOrInsert(grouping_.Load(batch), entries_);
    FindSteps(batch);
    const std::vector<ColumnPtr> before = reads_before_ ? ReadResults(&Touched::before) : std::vector<ColumnPtr>();
    grouping_.Apply(steps_, &state_);
    const std::vector<ColumnPtr> after = ReadResults(&Touched::after);
    FindChanges(before, after);
    if (!changes_.empty()) Emit(batch, before, after);
  }

 private:
  struct Touched {
    Group group;
    RowIndex first_row;
    // Its rows among the results before and after the batch; kNullRow while the group is empty.
    RowIndex before;
    RowIndex after;
    int64_t rows;
    bool existed;
  };

  void FindSteps(const Batch& batch) {
    touched_.clear();
    steps_.resize(batch.rows);
    Step* next = steps_.data();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      if (entry->mark() == 0) {
        const int64_t rows = Aggregator::RowsIn(entry->data());
        touched_.push_back({{state_.Edit(entry), entry}, row, kNullRow, kNullRow, rows, rows > 0});
        entry->mark() = static_cast<uint32_t>(touched_.size());
      }
      *next = grouping_.StepFor(row, GroupOf(entry));
      if (batch.changes) {
        // As in Flink, an empty group ignores a retraction: its row has expired, or came before the log's start.
        int64_t& rows = touched_[entry->mark() - 1].rows;
        if (rows + next->weight < 0) continue;
        rows += next->weight;
      }
      ++next;
    }
    steps_.resize(next - steps_.data());
    for (const Touched& touched : touched_) touched.group.entry->mark() = 0;
  }

  std::vector<ColumnPtr> ReadResults(RowIndex Touched::*place) {
    groups_.clear();
    for (Touched& touched : touched_) {
      if (Aggregator::RowsIn(touched.group.bytes) == 0) continue;
      touched.*place = static_cast<RowIndex>(groups_.size());
      groups_.push_back(touched.group);
    }
    return groups_.empty() ? std::vector<ColumnPtr>() : grouping_.aggregator().Read(groups_);
  }

  void FindChanges(const std::vector<ColumnPtr>& before, const std::vector<ColumnPtr>& after) {
    changes_.clear();
    key_rows_.clear();
    result_rows_.clear();
    const auto first_before = static_cast<RowIndex>(after.empty() ? 0 : after[0]->size());
    const bool needs_update_before = context_.needs_update_before();
    for (const Touched& touched : touched_) {
      const auto add = [&](Change change) {
        changes_.push_back(change);
        key_rows_.push_back(touched.first_row);
        result_rows_.push_back(IsRetraction(change) ? first_before + touched.before : touched.after);
      };
      if (touched.after == kNullRow) {
        if (touched.existed) add(Change::kDelete);
        state_.Erase(touched.group.entry);
      } else if (!touched.existed) {
        add(Change::kInsert);
      } else if (always_updates_ || Differ(before, after, touched)) {
        if (needs_update_before) add(Change::kUpdateBefore);
        add(Change::kUpdateAfter);
      }
    }
  }

  static bool Differ(const std::vector<ColumnPtr>& before, const std::vector<ColumnPtr>& after,
                     const Touched& touched) {
    for (size_t i = 0; i < after.size(); ++i) {
      const bool same = CompareValues(*before[i], touched.before, *after[i], touched.after) == 0;
      // Downstream finds the row of a later retraction by its bytes, and those of 0.0 and -0.0 differ.
      if (!same || (after[i]->layout() == Layout::kDouble && !after[i]->IsNull(touched.after) &&
                    before[i]->values<int64_t>()[touched.before] != after[i]->values<int64_t>()[touched.after])) {
        return true;
      }
    }
    return false;
  }

  void Emit(const Batch& input, const std::vector<ColumnPtr>& before, const std::vector<ColumnPtr>& after) {
    Batch output{.rows = changes_.size()};
    for (const int column : key_columns_) output.columns.push_back(Gather(*input.columns[column], key_rows_));
    for (size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
      if (before.empty()) {
        output.columns.push_back(after[i]->size() == output.rows ? after[i] : Gather(*after[i], result_rows_));
      } else {
        output.columns.push_back(
            Gather(*(after.empty() ? before[i] : Concatenate({{after[i], before[i]}})), result_rows_));
      }
    }
    if (has_calls_ || context_.input_updates(0)) output.changes = ChangeColumn(changes_);
    context_.Emit(output);
  }

  OperatorContext& context_;
  Grouping grouping_;
  KeyedState& state_;
  std::vector<int> key_columns_;
  bool has_calls_;
  bool always_updates_;
  bool reads_before_;

  std::vector<Entry*> entries_;
  std::vector<Touched> touched_;
  std::vector<Step> steps_;
  std::vector<Group> groups_;
  std::vector<Change> changes_;
  std::vector<RowIndex> key_rows_;
  std::vector<RowIndex> result_rows_;
};

}  // namespace

std::unique_ptr<Operator> MakeGroupAggregate(const AggregatePlan& plan, OperatorContext& context) {
  if (context.batch_mode()) return std::make_unique<BatchAggregate>(plan, context);
  return std::make_unique<StreamAggregate>(plan, context);
}

}  // namespace millrace::aggregates
