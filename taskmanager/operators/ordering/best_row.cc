// Deduplication, and Top-1 over inserts: one row for each key.
#include <algorithm>

#include "taskmanager/operators/ordering/plans.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

// A key's value is a byte of this; where rows are screened, the sort prefix of its row; and then that row's sort key.
enum class Holding : char { kNothing = 0, kRow = 1, kFinalRow = 2 };

Holding HoldingOf(const Entry* entry) { return static_cast<Holding>(entry->data()[0]); }

// Finds the rows of each batch that beat their keys' rows.
class Contest {
 public:
  Contest(RankPlan plan, OperatorContext& context)
      : plan_(std::move(plan)),
        schema_(context.input_schema(0)),
        screens_(!plan_.every_version &&
                 std::ranges::any_of(
                     plan_.order,
                     [&](const SortColumn& sort) { return schema_[sort.column].type.layout() >= Layout::kString; })),
        head_size_(screens_ ? 1 + sizeof(uint64_t) : 1),
        keys_(context, plan_.keys),
        state_(context.state().Declare<RowState>("best", {ValueSize(), context.state_ttl_ms(0)})) {}

  // Gives the winners; the best of each key unless every version is wanted.
  Batch Judge(const Batch& input) {
    state_.FindOrInsert(keys_.Read(input), entries_);
    const Batch batch = screens_ ? Screen(input) : input;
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
    return Select(batch, winners_);
  }

  // Makes a winner its key's row, and gives the kind of that change.
  Change Crown(size_t winner) {
    const RowIndex row = winners_[winner];
    Entry* entry = entries_[row];
    const bool is_first = HoldingOf(entry) == Holding::kNothing;
    const std::string_view sort_key = sort_keys_[row];
    const size_t size = head_size_ + sort_key.size();
    char* value = entry->size() == size ? state_.Edit(entry) : state_.Resize(entry, size);
    value[0] = static_cast<char>(Holding::kRow);
    if (screens_) Store(value + 1, prefixes_[row]);
    if (!sort_key.empty()) CopyBytes(value + head_size_, sort_key.data(), sort_key.size());
    return is_first ? Change::kInsert : Change::kUpdateAfter;
  }

  const RankPlan& plan() const { return plan_; }
  RowState& state() { return state_; }
  Entry* entry(size_t winner) const { return entries_[winners_[winner]]; }

 private:
  size_t ValueSize() const {
    size_t size = head_size_;
    for (const SortColumn& sort : plan_.order) size += 1 + WidthOf(schema_[sort.column].type.layout());
    return size;
  }

  // Sort keys with strings are dear, so only the rows with their key's best prefix get one.
  Batch Screen(const Batch& batch) {
    const SortColumn leading = plan_.order[0];
    FindSortPrefixes(*batch.columns[leading.column], schema_[leading.column].type, leading, prefixes_);
    bars_.clear();
    bar_of_row_.resize(batch.rows);
    for (RowIndex row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      if (entry->mark() == 0) {
        bars_.push_back(HoldingOf(entry) == Holding::kRow ? Load<uint64_t>(entry->data() + 1) : UINT64_MAX);
        entry->mark() = static_cast<uint32_t>(bars_.size());
      }
      uint64_t& bar = bars_[bar_of_row_[row] = entry->mark() - 1];
      bar = std::min(bar, prefixes_[row]);
    }
    contenders_.resize(batch.rows);
    size_t count = 0;
    for (RowIndex row = 0; row < batch.rows; ++row) {
      entries_[row]->mark() = 0;
      contenders_[count] = row;
      entries_[count] = entries_[row];
      prefixes_[count] = prefixes_[row];
      count += prefixes_[row] == bars_[bar_of_row_[row]];
    }
    return Select(batch, std::span(contenders_).first(count));
  }

  bool Beats(RowIndex row, std::string_view other) const {
    const int order = sort_keys_[row].compare(other);
    return order < 0 || (order == 0 && plan_.latest_wins_ties);
  }
  bool BeatsStored(RowIndex row, const Entry* entry) const {
    return HoldingOf(entry) == Holding::kRow ? Beats(row, entry->value().substr(head_size_))
                                             : HoldingOf(entry) == Holding::kNothing;
  }

  RankPlan plan_;
  const Schema& schema_;
  bool screens_;
  size_t head_size_;
  KeyReader keys_;
  RowState& state_;
  std::vector<Entry*> entries_;
  EncodedRows sort_keys_;
  std::vector<RowIndex> winners_;
  std::vector<uint64_t> prefixes_;
  std::vector<uint64_t> bars_;  // For each key of the batch, its best prefix.
  std::vector<uint32_t> bar_of_row_;
  std::vector<RowIndex> contenders_;
};

class BestRow final : public Operator {
 public:
  BestRow(RankPlan plan, OperatorContext& context)
      : context_(context), contest_(std::move(plan), context), output_(context, contest_.plan().emit_rank) {}

  void Process(int, const Batch& batch) override {
    Batch won = contest_.Judge(batch);
    if (won.rows == 0) return;
    const RankPlan& plan = contest_.plan();
    // Rows are stored only to be retracted.
    if (plan.emit_update_before && (plan.latest_wins_ties || !plan.order.empty())) return Replace(won);
    changes_.clear();
    for (size_t i = 0; i < won.rows; ++i) changes_.push_back(contest_.Crown(i));
    won.changes = ChangesOrNull(changes_);
    if (plan.emit_rank) AddRankOfOne(won);
    context_.Emit(won);
  }

 private:
  void Replace(const Batch& won) {
    for (size_t i = 0; i < won.rows; ++i) __builtin_prefetch(RowState::Get(contest_.entry(i)));
    const EncodedRows& rows = output_.Encode(won);
    for (size_t i = 0; i < won.rows; ++i) {
      Entry* entry = contest_.entry(i);
      if (const StoredRow* old = RowState::Get(entry)) output_.Add(Change::kUpdateBefore, old->data());
      output_.Add(contest_.Crown(i), contest_.state().Set(entry, rows[i])->data());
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
    const Batch won = contest_.Judge(batch);
    const EncodedRows& rows = output_.Encode(won);
    for (size_t i = 0; i < won.rows; ++i) {
      Entry* entry = contest_.entry(i);
      contest_.Crown(i);
      contest_.state().Set(entry, rows[i]);
      timers_.Set(TimeAt(*won.columns[time_column], i), entry->key());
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
