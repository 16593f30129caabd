#include <algorithm>

#include "taskmanager/operators/ordering/ranker.h"
#include "taskmanager/state/list_state.h"

namespace millrace::ordering {
namespace {

constexpr int64_t kMostRanks = 16;

// A key's rows are a list in the order of their ranks, and its value is their sort prefixes. So there are no sort keys,
// and a row is visited only if it ties or moves.
class ShortRanking final : public Ranker {
 public:
  ShortRanking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms, RowWriter* output)
      : plan_(plan),
        ranks_(static_cast<size_t>(plan.last_rank)),
        unwanted_(static_cast<size_t>(plan.first_rank - 1)),
        codec_(TypesOf(context.input_schema(0))),
        slices_(context.state().DeclareSlices<ListState>("leaders", {ranks_ * sizeof(uint64_t), ttl_ms})),
        output_(output) {}

  Slices<KeyedState> slices() const override { return slices_.AsKeyedState(); }

  void FindPrefixes(const Batch& batch, std::vector<uint64_t>& prefixes) override {
    const SortColumn leading = plan_.order[0];
    FindSortPrefixes(*batch.columns[leading.column], codec_.types()[leading.column], leading, prefixes);
  }

  void Prefetch(const Entry* entry) const override {
    __builtin_prefetch(ListState::Rows(entry).data());
    __builtin_prefetch(entry->data() + entry->size() / 2);
  }

  Bar BarOf(KeyedState& /*state*/, Entry* entry, const Batch& /*batch*/, RowIndex /*row*/) override {
    const bool is_full = ListState::Rows(entry).size() == ranks_;
    return {is_full ? Load<uint64_t>(entry->data() + entry->size() - sizeof(uint64_t)) : UINT64_MAX, plan_.last_rank};
  }

  void Receive(const Batch& batch, const EncodedRows& rows) override {
    rows_ = &rows;
    FindPrefixes(batch, prefixes_);
  }

  void Apply(KeyedState& state, Entry* entry, size_t begin, size_t end) override {
    const std::span<const StoredRow* const> stored = ListState::Rows(entry);
    const size_t old_size = stored.size();
    size_t size = old_size;
    for (size_t i = 0; i < size; ++i) {
      before_[i] = stored[i]->data();
      places_[i] = {Load<uint64_t>(entry->data() + i * sizeof(uint64_t)), before_[i], kStored};
    }
    for (size_t row = begin; row < end; ++row) {
      const Place arrival{prefixes_[row], (*rows_)[row].data(), row};
      size_t at = size;
      for (; at > 0 && Beats(arrival, places_[at - 1]); --at) places_[at] = places_[at - 1];
      places_[at] = arrival;
      size = std::min(size + 1, ranks_);
    }
    const std::span<Place> after(places_.data(), size);
    const auto kept = static_cast<size_t>(std::ranges::count(after, kStored, &Place::arrival));
    if (kept == size) return;
    if (output_ != nullptr && !ChangesByPlace(plan_)) EmitLosers(after, old_size);
    Keep(static_cast<ListState&>(state), entry, after, kept);
    if (output_ != nullptr) ChangesByPlace(plan_) ? EmitByPlace(after, old_size) : EmitWinners(after, old_size);
  }

  void ListFinal(const Entry* entry, RowWriter& output) override {
    const std::span<const StoredRow* const> rows = ListState::Rows(entry);
    for (size_t i = unwanted_; i < rows.size(); ++i) output.Add(Change::kInsert, rows[i]->data(), RankAt(i));
  }

 private:
  static constexpr size_t kStored = SIZE_MAX;

  struct Place {
    uint64_t prefix;
    const char* row;
    size_t arrival;  // Among the received rows, or kStored.
  };

  static int64_t RankAt(size_t index) { return static_cast<int64_t>(index) + 1; }

  bool Beats(const Place& later, const Place& earlier) const {
    if (later.prefix != earlier.prefix) return later.prefix < earlier.prefix;
    const int order = CompareRows(codec_, plan_.order, later.row, earlier.row);
    return order < 0 || (order == 0 && plan_.latest_wins_ties);
  }

  // The old rows that remain are the first `kept`.
  void Keep(ListState& state, Entry* entry, std::span<Place> after, size_t kept) {
    while (ListState::Rows(entry).size() > kept) state.Remove(entry, ListState::Rows(entry).size() - 1);
    char* prefixes = state.Edit(entry);
    for (size_t i = 0; i < after.size(); ++i) {
      Store(prefixes + i * sizeof(uint64_t), after[i].prefix);
      if (after[i].arrival != kStored) after[i].row = state.Insert(entry, i, (*rows_)[after[i].arrival])->data();
    }
  }

  void EmitByPlace(std::span<const Place> after, size_t old_size) {
    for (size_t i = unwanted_; i < after.size(); ++i) {
      if (i < old_size && before_[i] == after[i].row) continue;
      __builtin_prefetch(after[i].row);
      __builtin_prefetch(after[i].row + 48);
      if (i < old_size && plan_.emit_update_before) output_->Add(Change::kUpdateBefore, before_[i], RankAt(i));
      output_->Add(i < old_size ? Change::kUpdateAfter : Change::kInsert, after[i].row, RankAt(i));
    }
  }

  // Deletions come first, since a consumer may know the rows by a key of the input.
  void EmitLosers(std::span<const Place> after, size_t old_size) {
    for (size_t i = unwanted_; i < old_size; ++i) {
      if (std::ranges::count(after, before_[i], &Place::row) == 0) output_->Add(Change::kDelete, before_[i], RankAt(i));
    }
  }

  void EmitWinners(std::span<const Place> after, size_t old_size) {
    const auto was_wanted = std::span(before_).first(old_size).subspan(std::min(unwanted_, old_size));
    for (size_t i = unwanted_; i < after.size(); ++i) {
      if (std::ranges::count(was_wanted, after[i].row) == 0) output_->Add(Change::kInsert, after[i].row, RankAt(i));
    }
  }

  const RankPlan& plan_;
  const size_t ranks_;
  const size_t unwanted_;  // The ranks before the first wanted one.
  const RowCodec codec_;
  Slices<ListState> slices_;
  RowWriter* output_;

  const EncodedRows* rows_ = nullptr;
  std::vector<uint64_t> prefixes_;
  std::array<const char*, kMostRanks> before_{};
  std::array<Place, kMostRanks + 1> places_{};
};

}  // namespace

std::unique_ptr<Ranker> MakeShortRanking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms,
                                         RowWriter* output) {
  const auto is_nested = [&](const SortColumn& sort) { return context.input_schema(0)[sort.column].type.IsNested(); };
  const bool is_short = plan.last_rank_column < 0 && plan.last_rank >= 1 && plan.last_rank <= kMostRanks;
  if (!is_short || plan.function != RankFunction::kRowNumber || context.input_updates(0) || plan.order.empty() ||
      std::ranges::any_of(plan.order, is_nested)) {
    return nullptr;
  }
  return std::make_unique<ShortRanking>(plan, context, ttl_ms, output);
}

}  // namespace millrace::ordering
