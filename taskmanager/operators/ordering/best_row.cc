// Deduplication, and Top-1 over inserts: one row for each key.
#include "taskmanager/operators/ordering/plans.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

// A key's value is a byte of this, and then the sort key of its row.
enum class Holding : char { kNothing = 0, kRow = 1, kFinalRow = 2 };

Holding HoldingOf(const Entry* entry) { return static_cast<Holding>(entry->data()[0]); }
std::string_view SortKeyOf(const Entry* entry) { return entry->value().substr(1); }

// Finds the rows of each batch that beat their keys' rows.
class Contest {
 public:
  Contest(RankPlan plan, OperatorContext& context)
      : plan_(std::move(plan)),
        keys_(context, plan_.keys),
        state_(context.state().Declare<RowState>("best", {ValueSize(context), context.state_ttl_ms(0)})) {}

  // The winners; the best of each key unless every version is wanted.
  RowIndices Judge(const Batch& batch) {
    state_.FindOrInsert(keys_.Read(batch), entries_);
    EncodeSortKeys(batch.columns, batch.rows, plan_.order, sort_keys_);
    winners_.clear();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      const uint32_t leader = entry->mark();
      if (leader != 0 ? !Beats(row, sort_keys_[winners_[leader - 1]]) : !BeatsStored(row, entry)) continue;
      if (leader != 0 && !plan_.every_version) {
        winners_[leader - 1] = row;
      } else {
        winners_.push_back(row);
        entry->mark() = static_cast<uint32_t>(winners_.size());
      }
    }
    for (const RowIndex row : winners_) entries_[row]->mark() = 0;
    return winners_;
  }

  // Makes a winner its key's row, and gives the kind of that change.
  Change Crown(RowIndex row) {
    Entry* entry = entries_[row];
    const bool is_first = HoldingOf(entry) == Holding::kNothing;
    const std::string_view sort_key = sort_keys_[row];
    char* value = entry->size() == 1 + sort_key.size() ? state_.Edit(entry) : state_.Resize(entry, 1 + sort_key.size());
    value[0] = static_cast<char>(Holding::kRow);
    if (!sort_key.empty()) CopyBytes(value + 1, sort_key.data(), sort_key.size());
    return is_first ? Change::kInsert : Change::kUpdateAfter;
  }

  const RankPlan& plan() const { return plan_; }
  RowState& state() { return state_; }
  Entry* entry(RowIndex row) const { return entries_[row]; }

 private:
  size_t ValueSize(const OperatorContext& context) const {
    size_t size = 1;
    for (const SortColumn& sort : plan_.order) size += 1 + WidthOf(context.input_schema(0)[sort.column].type.layout());
    return size;
  }
  bool Beats(RowIndex row, std::string_view other) const {
    const int order = sort_keys_[row].compare(other);
    return order < 0 || (order == 0 && plan_.latest_wins_ties);
  }
  bool BeatsStored(RowIndex row, const Entry* entry) const {
    return HoldingOf(entry) == Holding::kRow ? Beats(row, SortKeyOf(entry)) : HoldingOf(entry) == Holding::kNothing;
  }

  RankPlan plan_;
  KeyReader keys_;
  RowState& state_;
  std::vector<Entry*> entries_;
  EncodedRows sort_keys_;
  std::vector<RowIndex> winners_;
};

class BestRow final : public Operator {
 public:
  BestRow(RankPlan plan, OperatorContext& context)
      : context_(context), contest_(std::move(plan), context), output_(context, contest_.plan().emit_rank) {}

  void Process(int, const Batch& batch) override {
    const RowIndices winners = contest_.Judge(batch);
    if (winners.empty()) return;
    Batch won = Select(batch, winners);
    const RankPlan& plan = contest_.plan();
    // Rows are stored only to be retracted.
    if (plan.emit_update_before && (plan.latest_wins_ties || !plan.order.empty())) return Replace(winners, won);
    changes_.clear();
    for (const RowIndex row : winners) changes_.push_back(contest_.Crown(row));
    won.changes = ChangesOrNull(changes_);
    if (plan.emit_rank) AddRankOfOne(won);
    context_.Emit(won);
  }

 private:
  void Replace(RowIndices winners, const Batch& won) {
    for (const RowIndex row : winners) __builtin_prefetch(RowState::Get(contest_.entry(row)));
    const EncodedRows& rows = output_.Encode(won);
    for (size_t i = 0; i < winners.size(); ++i) {
      Entry* entry = contest_.entry(winners[i]);
      if (const StoredRow* old = RowState::Get(entry)) output_.Add(Change::kUpdateBefore, old->data());
      output_.Add(contest_.Crown(winners[i]), contest_.state().Set(entry, rows[i])->data());
    }
    output_.Emit(contest_.state().PinRows());
  }

  OperatorContext& context_;
  Contest contest_;
  RowWriter output_;
  std::vector<Change> changes_;
};

class FirstRowOnTime final : public Operator {
 public:
  FirstRowOnTime(RankPlan plan, OperatorContext& context)
      : context_(context),
        contest_(std::move(plan), context),
        timers_(context.state().DeclareTimers("due")),
        output_(context, contest_.plan().emit_rank) {}

  void Process(int, const Batch& input) override {
    const int time_column = contest_.plan().order[0].column;
    // As in Flink, a row at the watermark itself is still taken.
    const Batch batch =
        DropRowsUpTo(std::max(context_.watermark(), kNoWatermark + 1) - 1, time_column, input, context_);
    const RowIndices winners = contest_.Judge(batch);
    const EncodedRows& rows = output_.Encode(Select(batch, winners));
    for (size_t i = 0; i < winners.size(); ++i) {
      Entry* entry = contest_.entry(winners[i]);
      contest_.Crown(winners[i]);
      contest_.state().Set(entry, rows[i]);
      timers_.Set(TimeAt(*batch.columns[time_column], winners[i]), entry->key());
    }
  }

  // A key's earliest timer is that of its row, and the others find it done.
  void OnWatermark(int64_t watermark) override {
    RowState& state = contest_.state();
    for (; timers_.PopDue(watermark, due_); context_.state().ReleasePointers()) {
      keys_.clear();
      for (const Timer& timer : due_) keys_.push_back(timer.key);
      state.Find(keys_, entries_);
      for (Entry* entry : entries_) {
        if (entry == nullptr || HoldingOf(entry) != Holding::kRow) continue;
        output_.Add(Change::kInsert, RowState::Get(entry)->data());
        state.Erase(entry);
        *state.Edit(entry) = static_cast<char>(Holding::kFinalRow);
      }
      output_.Emit(state.PinRows());
    }
  }

 private:
  OperatorContext& context_;
  Contest contest_;
  Timers& timers_;
  RowWriter output_;
  std::vector<Timer> due_;
  std::vector<Key> keys_;
  std::vector<Entry*> entries_;
};

}  // namespace

std::unique_ptr<Operator> MakeBestRow(RankPlan plan, OperatorContext& context) {
  return std::make_unique<BestRow>(std::move(plan), context);
}

std::unique_ptr<Operator> MakeFirstRowOnTime(RankPlan plan, OperatorContext& context) {
  return std::make_unique<FirstRowOnTime>(std::move(plan), context);
}

}  // namespace millrace::ordering
