#include <algorithm>

#include "common/values/time_zone.h"
#include "taskmanager/operators/ordering/ranking.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

// Rows that an operator before this one emits when a window of processing time ends need a moment to arrive.
constexpr int64_t kProcessingTimeGraceMillis = 200;
// While more input is ready, this much is ranked together. Rows that are displaced at once are then never stored or
// emitted, and a key's rows shift once.
constexpr size_t kMostHeldRows = 8192;
constexpr int64_t kLongestHoldMillis = 20;
// This many are encoded, stored and emitted while they are in the cache.
constexpr size_t kRowsAtOnce = 512;

// Each window is a slice of the state. Without windows there is one slice.
class TopN final : public Operator {
 public:
  TopN(RankPlan plan, OperatorContext& context)
      : plan_(std::move(plan)),
        context_(context),
        updates_(context.input_updates(0)),
        emits_once_(has_windows() || context.batch_mode()),
        ttl_ms_(emits_once_ ? 0 : context.state_ttl_ms(0)),
        zone_(plan_.window_in_local_time ? TimeZone::Named(context.eval().time_zone) : TimeZone()),
        keys_(context, plan_.keys),
        slices_(context.state().DeclareSlices<MapState>("ranked", {sizeof(Ranking::Standing), ttl_ms_})),
        ties_(updates_ ? &context.state().Declare<MapState>("ties", {.ttl_ms = ttl_ms_}) : nullptr),
        output_(context, plan_.emit_rank),
        ranking_(plan_, emits_once_ ? nullptr : &output_, ties_) {}

  void Process(int, const Batch& batch) override {
    if (!has_windows()) return Hold(batch);
    std::map<int64_t, std::vector<RowIndex>> windows;
    auto window = windows.end();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      const int64_t end = TimeAt(*batch.columns[plan_.window_end], row);
      if (window == windows.end() || window->first != end) window = windows.try_emplace(end).first;
      window->second.push_back(row);
    }
    for (const auto& [end, rows] : windows) {
      if (end == kNoWatermark || (!plan_.window_in_processing_time && ClosingTime(end) <= context_.watermark())) {
        context_.DropLate(0, batch, rows);
      } else {
        Rank(Select(batch, rows), slices_.At(end));
      }
    }
    AskForWake();
  }

  void Flush() override {
    if (held_.empty()) return;
    const Batch batch = held_.size() == 1 ? held_[0] : Concatenate(held_);
    held_.clear();
    held_rows_ = 0;
    Rank(batch, slices_.At(0));
  }

  void OnWatermark(int64_t watermark) override {
    Flush();
    if (watermark == kEndOfTime || (has_windows() && !plan_.window_in_processing_time)) CloseUpTo(watermark);
  }

  void OnProcessingTime(int64_t wall_millis) override {
    Flush();
    if (plan_.window_in_processing_time) CloseUpTo(wall_millis - kProcessingTimeGraceMillis);
    AskForWake();
  }

 private:
  bool has_windows() const { return plan_.window_end >= 0; }
  int64_t ClosingTime(int64_t window_end) { return zone_.ToLatestInstant(window_end - 1); }

  void Hold(const Batch& batch) {
    if (held_.empty()) context_.WakeAt(WallMillis() + kLongestHoldMillis);
    held_.push_back(batch);
    held_rows_ += batch.rows;
    if (held_rows_ >= kMostHeldRows) Flush();
  }

  void AskForWake() {
    if (!plan_.window_in_processing_time || slices_.empty()) return;
    context_.WakeAt(ClosingTime(slices_.FirstFrom()) + kProcessingTimeGraceMillis);
  }

  void CloseUpTo(int64_t time) {
    while (emits_once_ && !slices_.empty() && ClosingTime(slices_.FirstFrom()) <= time) {
      const int64_t end = slices_.FirstFrom();
      MapState& state = slices_.At(end);
      state.Scan([&](std::span<Entry* const> entries) {
        for (const Entry* entry : entries) {
          ranking_.ListFinal(entry, output_);
          if (output_.size() >= kRowsAtOnce) output_.Emit(state.PinRows());
        }
        output_.Emit(state.PinRows());
      });
      slices_.Drop(end);
      context_.state().ReleasePointers();
    }
  }

  void Rank(const Batch& batch, MapState& state) {
    state.FindOrInsert(keys_.Read(batch), entries_);
    groups_.Build(entries_);
    if (!updates_)
      EncodeSortKeys(batch.columns, batch.rows, std::span(plan_.order).first(plan_.order.empty() ? 0 : 1),
                     leading_keys_);
    for (size_t first = 0; first < groups_.size(); first += chosen_ends_.size()) {
      Choose(batch, state, first);
      const Batch chosen = Select(batch, chosen_);
      const EncodedRows& rows = output_.Encode(chosen);
      EncodeSortKeys(chosen.columns, chosen.rows, plan_.order, sort_keys_);
      for (size_t i = 0, next = 0; i < chosen_ends_.size(); ++i) {
        arrivals_.clear();
        for (; next < chosen_ends_[i]; ++next) {
          arrivals_.push_back({sort_keys_[next], rows[next], IsRetraction(chosen.change(next))});
        }
        if (arrivals_.empty()) continue;
        Entry* entry = groups_.entry(first + i);
        updates_ ? ranking_.Update(state, entry, arrivals_) : ranking_.Insert(state, entry, arrivals_);
        if (updates_ && ttl_ms_ != 0) KeepTiesAlive(entry);
      }
      if (output_.size() != 0) output_.Emit(state.PinRows());
    }
  }

  // Finds the rows that may get a wanted rank, in some groups from `first` on. Only those rows are encoded.
  void Choose(const Batch& batch, MapState& state, size_t first) {
    constexpr size_t kGroupsAhead = 8;
    chosen_.clear();
    chosen_ends_.clear();
    for (size_t group = first; group < groups_.size() && chosen_.size() < kRowsAtOnce; ++group) {
      if (group + kGroupsAhead < groups_.size()) MapState::PrefetchItems(groups_.entry(group + kGroupsAhead));
      Entry* entry = groups_.entry(group);
      const RowIndices rows = groups_.rows(group);
      if (Ranking::StandingOf(entry).arrivals == 0) Ranking::Open(state, entry, LastRankFor(batch, rows[0]));
      const uint64_t worst = updates_ ? 0 : WorstPrefix(entry, rows);
      for (const RowIndex row : rows) {
        if (updates_ || RowTree::PrefixOf(leading_keys_[row]) <= worst) chosen_.push_back(row);
      }
      chosen_ends_.push_back(chosen_.size());
    }
  }

  // A row whose sort key starts with more than this has enough better rows, in the state or among `rows`.
  uint64_t WorstPrefix(const Entry* entry, RowIndices rows) {
    const uint64_t worst = Ranking::WorstPrefix(entry);
    const int64_t room = Ranking::StandingOf(entry).last_rank;
    if (plan_.function == RankFunction::kDenseRank || room < 1 || std::ssize(rows) <= room) return worst;
    // A heap of the best so far, which few later rows enter.
    prefixes_.assign(room, worst);
    for (const RowIndex row : rows) {
      const uint64_t prefix = RowTree::PrefixOf(leading_keys_[row]);
      if (prefix >= prefixes_.front()) continue;
      std::ranges::pop_heap(prefixes_);
      prefixes_.back() = prefix;
      std::ranges::push_heap(prefixes_);
    }
    return prefixes_.front();
  }

  void KeepTiesAlive(const Entry* entry) {
    if (Entry* ties = ties_->Find(entry->key())) ties_->Edit(ties);
  }

  int64_t LastRankFor(const Batch& batch, RowIndex row) const {
    if (plan_.last_rank_column < 0) return plan_.last_rank;
    const Column& limits = *batch.columns[plan_.last_rank_column];
    return limits.IsNull(row) ? 0 : limits.values<int64_t>()[row];
  }

  RankPlan plan_;
  OperatorContext& context_;
  bool updates_;
  bool emits_once_;
  int64_t ttl_ms_;
  TimeZone zone_;
  KeyReader keys_;
  Slices<MapState> slices_;
  MapState* ties_;
  RowWriter output_;
  Ranking ranking_;

  std::vector<Batch> held_;
  size_t held_rows_ = 0;
  std::vector<Entry*> entries_;
  EntryGroups groups_;
  EncodedRows leading_keys_;  // Of the first column of the order.
  EncodedRows sort_keys_;
  std::vector<uint64_t> prefixes_;
  std::vector<RowIndex> chosen_;
  std::vector<size_t> chosen_ends_;
  std::vector<Ranking::Arrival> arrivals_;
};

}  // namespace

std::unique_ptr<Operator> MakeTopN(RankPlan plan, OperatorContext& context) {
  return std::make_unique<TopN>(std::move(plan), context);
}

}  // namespace millrace::ordering
