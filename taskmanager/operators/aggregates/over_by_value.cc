#include <algorithm>

#include "taskmanager/operators/aggregates/frames.h"
#include "taskmanager/state/row_tree.h"

// OVER in any order but that of time. No row's results are final before the input ends.
namespace millrace::aggregates {
namespace {

class OverByValue : public Operator {
 protected:
  OverByValue(const OverPlan& plan, OperatorContext& context)
      : context_(context),
        plan_(plan),
        encoder_(TypesAt(context.input_schema(0), plan.partition_keys)),
        codec_(TypesOf(context.input_schema(0))),
        evaluator_(plan, context) {}

  void Encode(const Batch& batch) {
    encoder_.Encode(PickColumns(batch, plan_.partition_keys), batch.rows, keys_);
    codec_.Encode(batch.columns, batch.rows, encoded_);
    EncodeSortKeys(batch.columns, batch.rows, plan_.order, sort_keys_);
  }

  void EmitInParts(const Batch& batch) {
    for (size_t first = 0; first < batch.rows; first += kBatchRows) {
      context_.Emit(Slice(batch, first, std::min(kBatchRows, batch.rows - first)));
    }
  }

  OperatorContext& context_;
  OverPlan plan_;
  KeyEncoder encoder_;
  RowCodec codec_;
  FrameEvaluator evaluator_;

  Keys keys_;
  EncodedRows encoded_;
  EncodedRows sort_keys_;
  std::vector<Entry*> entries_;
};

// Sorts each partition once, at the end. A stored row is the row, then its sort key.
class BatchOver final : public OverByValue {
 public:
  BatchOver(const OverPlan& plan, OperatorContext& context)
      : OverByValue(plan, context), state_(context.state().Declare<ListState>("partitions")) {}

  void Process(int /*port*/, const Batch& batch) override {
    Encode(batch);
    state_.FindOrInsert(keys_, entries_);
    for (size_t row = 0; row < batch.rows; ++row) {
      char* bytes = state_.Append(entries_[row], encoded_[row].size() + sort_keys_[row].size());
      std::ranges::copy(sort_keys_[row], std::ranges::copy(encoded_[row], bytes).out);
    }
  }

  void Finish() override {
    state_.Scan([&](std::span<Entry* const> entries) {
      for (const Entry* entry : entries) {
        AddPartition(ListState::Rows(entry));
        if (rows_.size() >= kBatchRows || entry == entries.back()) Emit();
      }
    });
  }

 private:
  struct Sortable {
    uint64_t prefixes[2];
    uint32_t arrival;
  };

  std::string_view SortKeyOf(const StoredRow* row) const { return row->value().substr(codec_.SizeOf(row->data())); }

  void AddPartition(std::span<const StoredRow* const> rows) {
    order_.resize(rows.size());
    for (uint32_t i = 0; i < rows.size(); ++i) {
      const std::string_view key = SortKeyOf(rows[i]);
      order_[i] = {{RowTree::PrefixOf(key), RowTree::PrefixOf(key.substr(std::min<size_t>(key.size(), 8)))}, i};
    }
    const auto precedes = [&](const Sortable& a, const Sortable& b) {
      if (a.prefixes[0] != b.prefixes[0]) return a.prefixes[0] < b.prefixes[0];
      if (a.prefixes[1] != b.prefixes[1]) return a.prefixes[1] < b.prefixes[1];
      const int order = SortKeyOf(rows[a.arrival]).compare(SortKeyOf(rows[b.arrival]));
      return order != 0 ? order < 0 : a.arrival < b.arrival;
    };
    if (!std::ranges::is_sorted(order_, precedes)) std::ranges::sort(order_, precedes);
    for (const Sortable& next : order_) {
      rows_.push_back(rows[next.arrival]->data());
      sorted_.AddRow(SortKeyOf(rows[next.arrival]));
    }
    sorted_.EndPartition();
  }

  void Emit() {
    if (rows_.empty()) return;
    sorted_.batch.columns = codec_.Decode(rows_, state_.PinRows());
    for (ColumnPtr& results : evaluator_.Evaluate(sorted_)) sorted_.batch.columns.push_back(std::move(results));
    EmitInParts(std::exchange(sorted_, {}).batch);
    rows_.clear();
  }

  ListState& state_;
  std::vector<Sortable> order_;
  std::vector<const char*> rows_;
  SortedRows sorted_;
};

// Keeps each partition sorted, with the results that were emitted, and emits what differs once it has been computed
// anew. Any row may change every result, so that costs a pass over the partition. While passes are slow they are spaced
// out and each takes in more rows, which keeps the whole cost in proportion to the input.
//
// An item's key is the sort key, the row if it may be retracted, and a serial. Its value is the size of the sort key,
// the row, and the results once they have been emitted.
class UpdatingOver final : public OverByValue {
 public:
  UpdatingOver(const OverPlan& plan, OperatorContext& context)
      : OverByValue(plan, context),
        results_codec_(ResultTypes(plan, context)),
        state_(context.state().Declare<MapState>("partitions", {sizeof(Header), context.state_ttl_ms(0)})),
        changed_(context.state().DeclareTimers("changed")) {}

  void Process(int /*port*/, const Batch& batch) override {
    Encode(batch);
    state_.FindOrInsert(keys_, entries_);
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      Header& header = *reinterpret_cast<Header*>(state_.Edit(entry));
      if (!std::exchange(header.has_changed, true)) changed_.Set(0, entry->key());
      item_key_ = sort_keys_[row];
      if (context_.input_updates(0)) item_key_ += encoded_[row];
      IsRetraction(batch.change(row)) ? Remove(entry) : Insert(entry, row, header.next_serial++);
    }
    EmitChanges();
    OnProcessingTime(WallMillis());
  }

  void OnProcessingTime(int64_t wall_millis) override {
    if (wall_millis < next_pass_ && next_pass_ - wall_millis <= pause_) return context_.WakeAt(next_pass_);
    const int64_t start = SteadyMillis();
    Finish();
    const int64_t duration = SteadyMillis() - start;
    pause_ = duration > kQuickMillis ? kPauseFactor * duration : 0;
    next_pass_ = WallMillis() + pause_;
  }

  void Finish() override {
    std::vector<Timer> due;
    std::vector<Key> keys;
    while (changed_.PopDue(0, due)) {
      keys.resize(due.size());
      std::ranges::transform(due, keys.begin(), &Timer::key);
      state_.Find(keys, entries_);
      for (Entry* entry : entries_) {
        if (entry != nullptr) AddPartition(entry);
        if (items_.size() >= kBatchRows) Recompute();
      }
      Recompute();
      context_.state().ReleasePointers();
    }
  }

 private:
  static constexpr int64_t kQuickMillis = 1;
  static constexpr int64_t kPauseFactor = 4;

  struct Header {
    int64_t next_serial;
    bool has_changed;
  };
  struct Item {
    Entry* entry;
    const StoredRow* stored;
  };

  static std::vector<Type> ResultTypes(const OverPlan& plan, const OperatorContext& context) {
    const std::vector<Type> types = TypesOf(context.output_schema());
    return {types.end() - static_cast<ptrdiff_t>(plan.results), types.end()};
  }
  static const char* RowOf(const StoredRow* item) { return item->data() + sizeof(uint32_t); }
  size_t ResultsOffset(const StoredRow* item) const { return sizeof(uint32_t) + codec_.SizeOf(RowOf(item)); }
  bool WasEmitted(const StoredRow* item) const { return item->size() > ResultsOffset(item); }

  void Insert(Entry* entry, size_t row, int64_t serial) {
    const uint64_t sortable = ToSortable(serial);
    item_key_.append(reinterpret_cast<const char*>(&sortable), sizeof sortable);
    char* item = state_.Put(entry, item_key_, sizeof(uint32_t) + encoded_[row].size());
    Store(item, static_cast<uint32_t>(sort_keys_[row].size()));
    std::ranges::copy(encoded_[row], item + sizeof(uint32_t));
  }

  // Of equal rows the newest goes, which leaves the most results as they are.
  void Remove(Entry* entry) {
    const size_t size = item_key_.size();
    const MapCursor at = MapState::Floor(entry, item_key_.append(sizeof(uint64_t), '\xff'));
    if (!at || !at->key().starts_with(std::string_view(item_key_).substr(0, size))) return;
    const StoredRow* item = state_.Remove(entry, at->key());
    if (WasEmitted(item)) AddChange(Change::kDelete, item);
  }

  void AddPartition(Entry* entry) {
    if (MapState::Size(entry) == 0) return state_.Erase(entry);
    reinterpret_cast<Header*>(state_.Edit(entry))->has_changed = false;
    for (MapCursor at = MapState::First(entry); at; at.Next()) {
      items_.push_back({entry, at.row()});
      sorted_.AddRow(at->key().substr(0, Load<uint32_t>(at->data())));
    }
    sorted_.EndPartition();
  }

  void Recompute() {
    if (items_.empty()) return;
    std::vector<const char*> rows(items_.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = RowOf(items_[i].stored);
    sorted_.batch.columns = codec_.Decode(rows);
    results_codec_.Encode(evaluator_.Evaluate(sorted_), rows.size(), results_);
    for (size_t i = 0; i < rows.size(); ++i) {
      const StoredRow* old = items_[i].stored;
      const size_t offset = ResultsOffset(old);
      if (old->value().substr(offset) == results_[i]) continue;
      item_value_.assign(old->data(), offset).append(results_[i]);
      if (WasEmitted(old) && context_.needs_update_before()) AddChange(Change::kUpdateBefore, old);
      AddChange(WasEmitted(old) ? Change::kUpdateAfter : Change::kInsert,
                state_.Put(items_[i].entry, old->key(), item_value_));
      if (changes_.size() >= kBatchRows) EmitChanges();
    }
    EmitChanges();
    items_.clear();
    sorted_ = {};
  }

  void AddChange(Change change, const StoredRow* item) {
    changes_.push_back(change);
    changed_rows_.push_back(RowOf(item));
    changed_results_.push_back(item->data() + ResultsOffset(item));
  }

  void EmitChanges() {
    if (changes_.empty()) return;
    Batch batch{changes_.size(), codec_.Decode(changed_rows_), ChangeColumn(changes_)};
    for (ColumnPtr& results : results_codec_.Decode(changed_results_)) batch.columns.push_back(std::move(results));
    changes_.clear();
    changed_rows_.clear();
    changed_results_.clear();
    context_.Emit(batch);
  }

  RowCodec results_codec_;
  MapState& state_;
  Timers& changed_;  // The partitions that wait for a pass.
  int64_t next_pass_ = 0;
  int64_t pause_ = 0;

  std::string item_key_;
  std::string item_value_;
  std::vector<Item> items_;
  SortedRows sorted_;
  EncodedRows results_;
  std::vector<Change> changes_;
  std::vector<const char*> changed_rows_;
  std::vector<const char*> changed_results_;
};

}  // namespace

std::unique_ptr<Operator> MakeBatchOver(const OverPlan& plan, OperatorContext& context) {
  return std::make_unique<BatchOver>(plan, context);
}

std::unique_ptr<Operator> MakeUpdatingOver(const OverPlan& plan, OperatorContext& context) {
  return std::make_unique<UpdatingOver>(plan, context);
}

}  // namespace millrace::aggregates
