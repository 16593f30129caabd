#include <algorithm>

#include "common/values/time_zone.h"
#include "taskmanager/operators/ordering/ranker.h"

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
        zone_(plan_.window_in_local_time ? TimeZone::Named(context.eval().time_zone) : TimeZone()),
        keys_(context, plan_.keys),
        output_(context, plan_.emit_rank),
        ranker_(MakeRanker()),
        slices_(ranker_->slices()) {}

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
  std::unique_ptr<Ranker> MakeRanker() {
    const int64_t ttl_ms = emits_once_ ? 0 : context_.state_ttl_ms(0);
    RowWriter* output = emits_once_ ? nullptr : &output_;
    std::unique_ptr<Ranker> ranker = MakeShortRanking(plan_, context_, ttl_ms, output);
    return ranker ? std::move(ranker) : MakeTreeRanking(plan_, context_, ttl_ms, output);
  }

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
      KeyedState& state = slices_.At(end);
      state.Scan([&](std::span<Entry* const> entries) {
        for (const Entry* entry : entries) {
          ranker_->ListFinal(entry, output_);
          if (output_.size() >= kRowsAtOnce) output_.Emit(state.PinRows());
        }
        output_.Emit(state.PinRows());
      });
      slices_.Drop(end);
      context_.state().ReleasePointers();
    }
  }

  void Rank(const Batch& batch, KeyedState& state) {
    state.FindOrInsert(keys_.Read(batch), entries_);
    groups_.Build(entries_);
    if (!updates_) ranker_->FindPrefixes(batch, prefixes_);
    for (size_t first = 0; first < groups_.size(); first += chosen_ends_.size()) {
      Choose(batch, state, first);
      const Batch chosen = Select(batch, chosen_);
      ranker_->Receive(chosen, output_.Encode(chosen));
      for (size_t i = 0, begin = 0; i < chosen_ends_.size(); begin = chosen_ends_[i++]) {
        if (begin != chosen_ends_[i]) ranker_->Apply(state, groups_.entry(first + i), begin, chosen_ends_[i]);
      }
      if (output_.size() != 0) output_.Emit(state.PinRows());
    }
  }

  // Finds the rows that may get a wanted rank, in some groups from `first` on. Only those rows are encoded.
  void Choose(const Batch& batch, KeyedState& state, size_t first) {
    constexpr size_t kGroupsAhead = 8;
    chosen_.clear();
    chosen_ends_.clear();
    for (size_t group = first; group < groups_.size() && chosen_.size() < kRowsAtOnce; ++group) {
      if (group + kGroupsAhead < groups_.size()) ranker_->Prefetch(groups_.entry(group + kGroupsAhead));
      const RowIndices rows = groups_.rows(group);
      const Ranker::Bar bar = ranker_->BarOf(state, groups_.entry(group), batch, rows[0]);
      const uint64_t worst = updates_ ? 0 : WorstPrefix(bar, rows);
      for (const RowIndex row : rows) {
        if (updates_ || prefixes_[row] <= worst) chosen_.push_back(row);
      }
      chosen_ends_.push_back(chosen_.size());
    }
  }

  // A row with a higher prefix than this has enough better rows, in the state or among `rows`.
  uint64_t WorstPrefix(Ranker::Bar bar, RowIndices rows) {
    const int64_t room = bar.last_rank;
    if (plan_.function == RankFunction::kDenseRank || room < 1 ||
        std::ssize(rows) <= 2 * std::min<int64_t>(room, INT32_MAX))
      return bar.worst_prefix;
    // A heap of the best so far, which few later rows enter.
    best_.assign(room, bar.worst_prefix);
    for (const RowIndex row : rows) {
      if (prefixes_[row] >= best_.front()) continue;
      std::ranges::pop_heap(best_);
      best_.back() = prefixes_[row];
      std::ranges::push_heap(best_);
    }
    return best_.front();
  }

  RankPlan plan_;
  OperatorContext& context_;
  bool updates_;
  bool emits_once_;
  TimeZone zone_;
  KeyReader keys_;
  RowWriter output_;
  std::unique_ptr<Ranker> ranker_;
  Slices<KeyedState> slices_;

  std::vector<Batch> held_;
  size_t held_rows_ = 0;
  std::vector<Entry*> entries_;
  EntryGroups groups_;
  std::vector<uint64_t> prefixes_;
  std::vector<uint64_t> best_;
  std::vector<RowIndex> chosen_;
  std::vector<size_t> chosen_ends_;
};

}  // namespace

std::unique_ptr<Operator> MakeTopN(RankPlan plan, OperatorContext& context) {
  return std::make_unique<TopN>(std::move(plan), context);
}

}  // namespace millrace::ordering
